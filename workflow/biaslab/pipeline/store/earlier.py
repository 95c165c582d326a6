"""Find the stored runs from which a new one may take over parts, such as the cells of a grid."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from glob import escape
from typing import Any

from biaslab._errors import UserError
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.runner.provenance import computing_versions
from biaslab.pipeline.store.records import Record, Records, read_record, read_unchecked, without_key
from biaslab.pipeline.task import Input


def earlier_runs(
    spec: Mapping[str, Any], records: Records, device: str | None = None
) -> list[Input]:
    """Those that differ only in the params and inputs named under `varying`, the latest first.

    `device` is the one that the run got, once that is known.
    """
    if not spec.get("varying"):
        return []
    stored = records.digests(spec["inputs"].values())
    digests = {role: stored[folder] for role, folder in spec["inputs"].items()}
    versions = computing_versions()
    alike = []
    for folder in _candidates(spec):
        with suppress(UserError, OSError):  # It may be private to another user.
            if (
                (record := read_unchecked(folder))
                and _is_alike(record, spec, digests)
                and device in (None, record["device"])
                and versions.items() <= record["versions"].items()
                and read_record(folder)
            ):
                alike.append(Input(STORE / folder, record))
    return sorted(alike, key=lambda run: -run.record["timings"]["finished"])


def _candidates(spec: Mapping[str, Any]) -> Iterator[str]:
    stage, _, name = without_key(spec["folder"]).rpartition("/")
    for path in (STORE / stage).glob(f"{escape(name)}-*" if spec["trial"] else "[!.]*"):
        # A folder of images keeps its key when one of them changes.
        if (folder := f"{stage}/{path.name}") != spec["folder"] or not spec["trial"]:
            yield folder


def _is_alike(record: Record, spec: Mapping[str, Any], digests: Mapping[str, Any]) -> bool:
    old = record["spec"]

    def fixed(values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name not in spec["varying"]}

    return (
        all(old[part] == spec[part] for part in ("entry", "trial", "device", "files"))
        and fixed(old["params"]) == fixed(spec["params"])
        and fixed(record["input_digests"]) == fixed(digests)
        # Another grid may call further functions. An edit to any that both use rules it out.
        and all(
            old[part].get(name, value) == value
            for part in ("calls", "code")
            for name, value in spec[part].items()
        )
    )
