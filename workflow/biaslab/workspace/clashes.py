"""Refuse, before any job, a run that would write over something that is not biaslab's."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from biaslab._errors import UserError
from biaslab.pipeline.files import read_json, write_json
from biaslab.pipeline.paths import FLAGS, JOBS, LOGS, STATE, STORE
from biaslab.pipeline.store.records import FORMAT_FILE, stored_folders

_OWN_LOGS = STATE / "logs.json"
_BOOKS = [STORE / f"{name}.json" for name in ("configs", "id", "replaced")]
_MOST_NAMED = 10


def refuse_blocked(folders: Iterable[Path]) -> None:
    """A file where a folder must be."""
    needed = {each for folder in folders for each in (folder, *folder.parents)}
    _refuse(str(path) for path in needed if os.path.lexists(path) and not path.is_dir())


def claim(exports: Collection[str], own_exports: Collection[str], logs: Collection[str]) -> None:
    """Make sure that these paths are free or ours, and note the jobs' `logs` and lists as ours."""
    refuse_blocked({Path(path).parent for path in [*exports, *logs]})
    is_new = not (FORMAT_FILE.exists() or FLAGS.exists() or stored_folders())
    own_logs = read_json(_OWN_LOGS)
    if own_logs is None:
        found = [] if is_new else [*LOGS.rglob("*.log"), *JOBS.rglob("*.json")]
        own_logs = [log.as_posix() for log in found if not log.is_symlink()]
    written = {*exports, *logs, *map(str, _BOOKS if is_new else ())}
    _refuse(filter(os.path.lexists, written - {*own_exports, *own_logs}))
    write_json(_OWN_LOGS, sorted({*own_logs, *logs}), indent=None)


def _refuse(paths: Iterable[str]) -> None:
    if found := sorted(paths):
        more = f" and {len(found) - _MOST_NAMED} more" * (len(found) > _MOST_NAMED)
        raise UserError(
            "This run would replace what biaslab did not write, or what has been edited since: "
            f"{', '.join(found[:_MOST_NAMED])}{more}. Move that away, or run in another folder. "
            "Nothing has been changed."
        )
