"""Notice changes in outside files that are too many to hash at load, or are not there yet.

A run lists what it read. When one of those files changes its size or times, or one of the run's
places moves, the run is computed again. It puts their content into its own output, so the runs
after it are computed again only if that content changed.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from biaslab.pipeline.task import Task

# A folder beside the record for paths and file times, which are no part of a run's digest.
LOCAL = ".local"
WATCHED = f"{LOCAL}/watched.json"


def watch(task: "Task", paths: Iterable[str | Path]) -> None:
    """Call it once, before hashing the files. A folder stands for its list of entries.

    A path that does not exist is watched for its arrival.
    """
    names = list(dict.fromkeys(map(str, paths)))
    watched = {"stamp": stamp(names), "paths": names}
    (task.folder / LOCAL).mkdir(exist_ok=True)
    (task.folder / WATCHED).write_text(json.dumps(watched), encoding="utf-8")


def stamp(paths: Iterable[str]) -> str:
    """A digest that changes when any of the files is written or replaced. It reads none of them."""
    state = hashlib.sha256()
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116  A Path for each would triple the time.
        except OSError:
            state.update(b"absent;")
        else:
            state.update(b"%d %d %d;" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return state.hexdigest()
