"""The store: one folder per run, complete exactly when its record.json describes it."""

import math
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from biaslab._errors import UserError
from biaslab.pipeline.files import checksum, digest, read_json, write_json
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.watch import LOCAL, WATCHED

FORMAT = 1
_FORMAT_FILE = STORE / "format.json"

Record = dict[str, Any]


def read_unchecked(folder: str) -> Record | None:
    """The record, whatever has become of its files."""
    path = STORE / folder / "record.json"
    record = read_json(path)
    if not isinstance(record, dict) or "format" not in record:
        return None
    _refuse_later(record["format"], path)
    return record


def read_record(folder: str) -> Record | None:
    """The record of a run whose files are all there at their recorded size, or else None."""
    record = read_unchecked(folder)
    return None if record is None or damaged_files(folder, record) else record


def damaged_files(folder: str, record: Record, checksums: bool = False) -> dict[str, str]:
    """File -> what is wrong with it. Sizes alone cost no reading."""
    damaged = {}
    for name, noted in record["files"].items():
        path = f"{STORE}/{folder}/{name}"  # A Path for each would double the time.
        try:
            size = os.stat(path).st_size  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            damaged[name] = "is missing"
            continue
        if size != noted["bytes"]:
            damaged[name] = f"has {size:,} bytes instead of {noted['bytes']:,}"
        elif checksums and checksum(Path(path)) != noted["sha256"]:
            damaged[name] = "does not match its checksum"
    return damaged


def stored_folders() -> list[str]:
    """Every run's and failure's folder, whole or not."""
    found = (path for path in STORE.glob("[!.]*/[!.]*/[!.]*") if path.is_dir())
    return sorted(path.relative_to(STORE).as_posix() for path in found)


def stored_runs() -> list[str]:
    return [folder for folder in stored_folders() if folder.split("/")[1] != "failed"]


def without_key(folder: str) -> str:
    return folder.rpartition("-")[0]


def check_format() -> None:
    """A later version's runs have other keys, so none of its records might ever be read."""
    _refuse_later((read_json(_FORMAT_FILE) or {}).get("format", FORMAT), _FORMAT_FILE)


def write_format() -> None:
    if read_json(_FORMAT_FILE) is None:
        write_json(_FORMAT_FILE, {"format": FORMAT})


def _refuse_later(found: int, path: Path) -> None:
    if found > FORMAT:
        raise UserError(
            f"{path} has format {found}, and this biaslab reads up to {FORMAT}. "
            "Upgrade biaslab, or work in another folder."
        )


class Records:
    """A view of the store that reads each record once. It leaves out those that are `outdated`."""

    def __init__(self, outdated: Callable[[Record], bool] = lambda record: False) -> None:
        self._outdated = outdated
        self._current: dict[str, Record | None] = {}

    def current(self, folder: str) -> Record | None:
        """The record, if the run is complete and was computed from what its inputs hold now.

        A forced rerun keeps a run's key, but other library versions may change its numbers.
        """
        if folder not in self._current:
            record = read_record(folder)
            if record is not None and self._outdated(record):
                record = None
            valid = record is not None and all(
                (source := self.current(record["spec"]["inputs"][role]))
                and source["digest"] == seen
                for role, seen in record["input_digests"].items()
            )
            self._current[folder] = record if valid else None
        return self._current[folder]

    def digests(self, folders: Iterable[str]) -> dict[str, str | None]:
        """What each run holds now, or None where it is not current."""
        return {folder: (self.current(folder) or {}).get("digest") for folder in folders}

    def forget(self, folder: str) -> None:
        self._current.pop(folder, None)


def new_draft(folder: str) -> Path:
    """An empty folder beside the run's own, so that a rename can put it in place."""
    draft = _beside(folder, "draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    return draft


def remove_drafts(folder: str) -> None:
    """Those that killed jobs left. They can be as large as the run."""
    final = STORE / folder
    for draft in final.parent.glob(f".{final.name}.draft*"):
        shutil.rmtree(draft, ignore_errors=True)


def describe(draft: Path, metrics: Mapping[str, float], notes: Mapping[str, Any]) -> Record:
    """What a run produced: the part of its record that its digest covers."""
    return {
        "files": {
            path.relative_to(draft).as_posix(): {
                "sha256": checksum(path),
                "bytes": path.stat().st_size,
            }
            for path in sorted(draft.rglob("*"))
            if path.is_file() and path.parent != draft / LOCAL
        },
        "metrics": {k: float(v) if math.isfinite(v) else None for k, v in metrics.items()},
        "notes": notes,
    }


def commit(
    draft: Path, folder: str, metrics: Mapping[str, float], notes: Mapping[str, Any], **rest: Any
) -> None:
    """Describe the draft in a record and swap it in. Readers never see a mix of old and new."""
    content = describe(draft, metrics, notes)
    record = {"format": FORMAT, **rest, **content, "digest": digest(content)}
    if (draft / WATCHED).is_file():
        record["watches"] = True
    write_json(draft / "record.json", record)
    final, replaced = STORE / folder, _beside(folder, "replaced")
    if final.exists():
        final.rename(replaced)
    draft.rename(final)
    shutil.rmtree(replaced, ignore_errors=True)


def _beside(folder: str, role: str) -> Path:
    final = STORE / folder
    return final.with_name(f".{final.name}.{role}{os.getpid()}")
