"""The store: one folder per run, complete exactly when its record.json describes it."""

import json
import math
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from biaslab._errors import UserError
from biaslab.pipeline.files import checksum, digest, read_json, write_json
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.stages import STAGES
from biaslab.pipeline.store.modes import PRIVATE, reopen, restrict
from biaslab.pipeline.store.watch import LOCAL, WATCHED, stamp

FORMAT = 1
FORMAT_FILE = STORE / "format.json"
# In a run's folder: the sizes and times of its files when they last matched their checksums.
STAMP = ".stamp"
_FOLDER = re.compile(rf"\w+/(({'|'.join(STAGES)})/.*-[0-9a-f]{{16}}|failed/.+-\d{{13}})")
# The seconds that another node's files may take to show. A run on a cluster sets it for its jobs.
LATENCY = "BIASLAB_LATENCY_WAIT"
_CONTENT = ("files", "metrics", "notes")

Record = dict[str, Any]


def read_unchecked(folder: str) -> Record | None:
    """The record, whatever has become of its files."""
    path = STORE / folder / "record.json"
    try:
        record = read_json(path)
    except PermissionError:
        raise UserError(
            f"{path.parent} is private to another user. Work in a folder of your own."
        ) from None
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        return None
    _refuse_later(record["format"], path)
    return record if record.keys() >= {*_CONTENT, "digest"} else None


def read_record(folder: str, *, restamp: bool = False) -> Record | None:
    """The record of a run whose files are all as it describes them, or else None.

    They are read only if their stamp has changed. `restamp` then spares the next reader that.
    """
    record = read_unchecked(folder)
    if record is None:
        return None
    now, path = _stamp_of(folder, record), f"{STORE}/{folder}/{STAMP}"
    with suppress(OSError), open(path, "rb") as file:  # noqa: PTH123  A Path is slower.
        if file.read() == now:
            return record
    if damaged_files(folder, record):
        return None
    if restamp:
        with suppress(OSError):
            Path(path).write_bytes(now)
    return record


def wait_for(folder: str) -> None:
    """Until all of a finished run's files show here, which on a network file system takes time."""
    deadline = time.monotonic() + float(os.environ.get(LATENCY, 0))
    while time.monotonic() < deadline and not _has_arrived(folder):
        time.sleep(0.5)


def _has_arrived(folder: str) -> bool:
    try:
        list((STORE / folder).parent.iterdir())  # NFS forgets a missing name when it lists anew.
        record = read_unchecked(folder)
        sizes = {name: noted["bytes"] for name, noted in (record or {"files": {}})["files"].items()}
        return bool(record) and all((STORE / folder / n).stat().st_size == sizes[n] for n in sizes)
    except OSError:
        return False


def stamp_as_whole(folder: str) -> None:
    """For the job that has just hashed the files."""
    if record := read_unchecked(folder):
        with suppress(OSError):
            (STORE / folder / STAMP).write_bytes(_stamp_of(folder, record))


def _stamp_of(folder: str, record: Record) -> bytes:
    return stamp(f"{STORE}/{folder}/{name}" for name in ["record.json", *record["files"]]).encode()


def damaged_files(folder: str, record: Record) -> dict[str, str]:
    """File -> what is wrong with it. It reads them all."""
    damaged = {}
    if digest({part: record[part] for part in _CONTENT}) != record["digest"]:
        damaged["record.json"] = "does not match its checksum"
    for name, noted in record["files"].items():
        path = STORE / folder / name
        if not path.is_file():
            damaged[name] = "is missing"
        elif (size := path.stat().st_size) != noted["bytes"]:
            damaged[name] = f"has {size:,} bytes instead of {noted['bytes']:,}"
        elif checksum(path) != noted["sha256"]:
            damaged[name] = "does not match its checksum"
    return damaged


def added_files(folder: str) -> list[Path]:
    """What a user has put into a run's folder."""
    record, top = read_unchecked(folder), STORE / folder
    if record is None:
        return []
    own = {top / name for name in ["record.json", *record["files"]]}
    found = (path for path in top.rglob("[!.]*") if path.is_symlink() or not path.is_dir())
    return [path for path in found if path not in own and path.parent != top / LOCAL]


def stored_folders() -> list[str]:
    """Every run's and failure's folder, whole or not. One with another kind of name is a user's."""
    found = (path for path in STORE.glob("[!.]*/[!.]*/[!.]*") if path.is_dir())
    return sorted(filter(_FOLDER.fullmatch, (p.relative_to(STORE).as_posix() for p in found)))


def stored_runs() -> list[str]:
    return [folder for folder in stored_folders() if folder.split("/")[1] != "failed"]


def stored_specs() -> dict[str, Any]:
    return {f: record["spec"] for f in stored_runs() if (record := read_unchecked(f))}


def without_key(folder: str) -> str:
    return folder.rpartition("-")[0]


def check_format() -> None:
    """A later version's runs have other keys, so none of its records might ever be read."""
    if not FORMAT_FILE.is_file() or not FORMAT_FILE.stat().st_size:
        return
    found = read_json(FORMAT_FILE)
    if not isinstance(found, dict) or not isinstance(found.get("format"), int):
        raise UserError(
            f"biaslab did not write {FORMAT_FILE}, and needs that name. "
            "Move it away, or run in another folder."
        )
    _refuse_later(found["format"], FORMAT_FILE)


def write_format() -> None:
    if read_json(FORMAT_FILE) is None:
        write_json(FORMAT_FILE, {"format": FORMAT})


def _refuse_later(found: int, path: Path) -> None:
    if found > FORMAT:
        raise UserError(
            f"{path} has format {found}, and this biaslab reads up to {FORMAT}. "
            "Upgrade biaslab, or work in another folder."
        )


class Records:
    """A view of the store that reads each record once. It leaves out those that are `outdated`."""

    def __init__(
        self, outdated: Callable[[Record], bool] = lambda record: False, *, restamp: bool = False
    ) -> None:
        self._outdated, self._restamp = outdated, restamp
        self._current: dict[str, Record | None] = {}

    def current(self, folder: str) -> Record | None:
        """The record, if the run is complete and was computed from what its inputs hold now.

        A forced rerun keeps a run's key, but other library versions may change its numbers.
        """
        if folder not in self._current:
            record = read_record(folder, restamp=self._restamp)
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
    """An empty folder beside the run's own, so that a rename can put it in place.

    It is private until then, since what a run reads is known only once it has run.
    """
    draft = _beside(folder, "draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o777 & ~PRIVATE, parents=True)
    return draft


def checkpoints_folder(folder: str) -> Path:
    return _beside(folder, "draft").with_suffix(".resume")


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
    draft: Path,
    folder: str,
    metrics: Mapping[str, float],
    notes: Mapping[str, Any],
    denied: int,
    **rest: Any,
) -> None:
    """Describe the draft in a record and swap it in. Readers never see a mix of old and new."""
    # As it will be read, where every key is text, so that its digest can be checked.
    content = json.loads(json.dumps(describe(draft, metrics, notes)))
    record = {"format": FORMAT, **rest, **content, "digest": digest(content)}
    if (draft / WATCHED).is_file():
        record["watches"] = True
    write_json(draft / "record.json", record)
    restrict(draft, denied)
    reopen(draft, like=draft / "record.json")
    final, replaced = STORE / folder, _beside(folder, "replaced")
    added = [path.relative_to(final) for path in added_files(folder)]
    if final.exists():
        final.rename(replaced)
    draft.rename(final)
    for name in added:
        if not os.path.lexists(final / name):
            os.renames(replaced / name, final / name)
    shutil.rmtree(replaced, ignore_errors=True)


def _beside(folder: str, role: str) -> Path:
    final = STORE / folder
    return final.with_name(f".{final.name}.{role}{os.getpid()}")
