"""Give a stored file a second name, which takes no room, where nothing can write through it."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def link_out(source: Path, target: Path) -> bool:
    """Whether it was done. If not, the caller copies. Ask `read_only_holds_in` first.

    Both names become read-only, because MLflow's `log_artifacts` overwrites a file in place.
    """
    draft = target.with_name(f".{target.name}.draft")
    try:
        draft.unlink(missing_ok=True)
        os.link(source, draft)
        draft.chmod(stat.S_IMODE(source.stat().st_mode) & ~_WRITABLE)
        draft.replace(target)
    except OSError:  # Another file system, one without links, or another user's file.
        return False
    finally:
        with suppress(OSError):
            draft.unlink()  # Renaming a file onto another of its names leaves both.
    return True


def read_only_holds_in(folder: Path) -> bool:
    """It does not for root, or on a file system without modes."""
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=folder, prefix=".") as probe:
        Path(probe.name).chmod(stat.S_IRUSR)
        try:
            os.close(os.open(probe.name, os.O_WRONLY))
        except PermissionError:
            return True
    return False
