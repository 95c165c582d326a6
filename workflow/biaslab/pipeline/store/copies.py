"""Copy a file out of the store: whole, checked, and no more readable than it is there."""

import json
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from biaslab._errors import UserError
from biaslab.pipeline.files import checksum, read_json
from biaslab.pipeline.store.modes import denied_by, group_of_new_files
from biaslab.pipeline.store.records import STAMP, read_unchecked, stored_runs

# In a run's folder: where its files were copied to, one to a line.
_COPIES = ".copies"


def copy_out(run: Path, name: str, target: Path) -> None:
    """By renaming, since a copy that was cut off would pass for one that the user has edited."""
    source, draft = run / name, target.with_name(f".{target.name}.draft")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o666 & ~_denied_in(target.parent, run))
        shutil.copyfile(source, draft)
        if checksum(draft) != read_json(run / "record.json")["files"][name]["sha256"]:
            (run / STAMP).unlink(missing_ok=True)
            raise UserError(f"{source} is damaged. Run again, and it is computed again.")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    note_copy(run, name, target)


def note_copy(run: Path, name: str, target: Path) -> None:
    if [name, str(target)] not in _noted(run):
        with suppress(OSError), (run / _COPIES).open("a", encoding="utf-8") as file:
            file.write(json.dumps([name, str(target)]) + "\n")


def copies_of(run: Path) -> Iterator[Path]:
    """Those that still hold what was copied."""
    files = (read_json(run / "record.json") or {}).get("files", {})
    for name, target in _noted(run):
        if name in files and plain_checksum(Path(target)) == files[name]["sha256"]:
            yield Path(target)


def plain_checksum(path: Path) -> str | None:
    """None for a link, a folder or a file that cannot be read, which are no copies of ours."""
    with suppress(OSError):
        if stat.S_ISREG(path.lstat().st_mode):
            return checksum(path)
    return None


class StoredFiles:
    """Knows a copy by its content, where no ledger does. It reads every record, if it is asked."""

    def run_with(self, sha256: str | None) -> str | None:
        return self._runs.get(sha256) if sha256 else None

    @cached_property
    def _runs(self) -> dict[str, str]:
        records = [(f, record) for f in stored_runs() if (record := read_unchecked(f))]
        records.sort(key=lambda item: item[1]["timings"]["finished"])
        return {f["sha256"]: run for run, record in records for f in record["files"].values()}


def _denied_in(folder: Path, run: Path) -> int:
    denied, group = denied_by(run), group_of_new_files(folder)
    return denied | stat.S_IRWXG * bool(denied and group != run.stat().st_gid)


def _noted(run: Path) -> list[list[str]]:
    try:
        return list(map(json.loads, (run / _COPIES).read_bytes().splitlines()))
    except (OSError, ValueError):
        return []
