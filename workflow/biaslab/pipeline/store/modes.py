"""Who may read a result: nobody who may not read the outside files that it was made from.

`denied` is a mask of permission bits, as a umask is. The owner is never denied.
"""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from biaslab.pipeline.files import read_json
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.store.watch import WATCHED

PRIVATE = stat.S_IRWXG | stat.S_IRWXO


class Originals:
    """What outside files deny. It looks at each once."""

    def __init__(self) -> None:
        store = STORE.resolve()
        around = [store, *store.parents]
        # A folder that holds the store too guards the copies as it does the originals.
        self._denied = dict.fromkeys(map(str, around), 0)
        self._group = group_of_new_files(next(folder for folder in around if folder.exists()))

    def denied(self, paths: Iterable[str | Path]) -> int:
        denied = 0
        for path in paths:
            if os.path.exists(path):  # noqa: PTH110  Path.exists raises where it may not look.
                denied |= self._with_folders(os.path.realpath(path))
        return denied

    def _with_folders(self, path: str) -> int:
        if path not in self._denied:
            status = Path(path).stat()
            needed = stat.S_IXOTH if stat.S_ISDIR(status.st_mode) else stat.S_IROTH
            by_group, by_others = status.st_mode >> 3 & needed, status.st_mode & needed
            own = PRIVATE
            if by_group and by_others:
                own = 0
            elif by_group and status.st_gid == self._group:
                own = stat.S_IRWXO
            self._denied[path] = own | self._with_folders(str(Path(path).parent))
        return self._denied[path]


def outside_paths(spec: Mapping[str, Any]) -> Iterator[str | Path]:
    """What a run is known to read before it starts."""
    yield from spec.get("places", {}).values()
    for path in spec.get("paths", {}).values():
        yield path
        yield from Path(path).rglob("[!.]*")


def watched_paths(folder: Path) -> list[str]:
    return list((read_json(folder / WATCHED) or {}).get("paths", []))


def group_of_new_files(folder: Path) -> int:
    there = folder.stat()
    return there.st_gid if there.st_mode & stat.S_ISGID else os.getegid()


def denied_by(path: str | Path) -> int:
    """For biaslab's own files and folders. One that is absent denies nothing."""
    try:
        mode = os.stat(path).st_mode  # noqa: PTH116  A Path for each would double the time.
    except OSError:
        return 0
    return stat.S_IRWXG * (not mode & stat.S_IRGRP) | stat.S_IRWXO * (not mode & stat.S_IROTH)


def restrict(path: Path, denied: int) -> None:
    """A file, or a folder with all that is in it. It never grants anything."""
    for each in [*path.rglob("*"), path] if denied else ():
        # Some file systems have no modes, and a file of another owner is theirs to change.
        with suppress(OSError):
            if not each.is_symlink() and (mode := each.stat().st_mode) & denied:
                each.chmod(stat.S_IMODE(mode) & ~denied)


def reopen(folder: Path, like: Path) -> None:
    """Give a private folder the readers of a file."""
    granted = like.stat().st_mode & PRIVATE
    with suppress(OSError):
        folder.chmod(stat.S_IMODE(folder.stat().st_mode) | granted | (granted & 0o044) >> 2)
