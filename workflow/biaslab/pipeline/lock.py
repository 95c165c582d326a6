"""One run at a time per folder. Unlike Snakemake's own lock, this one ends with its process."""

import fcntl
import os

from biaslab._errors import UserError
from biaslab.pipeline.paths import STATE


def hold_lock() -> None:
    STATE.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(STATE / "lock", os.O_CREAT | os.O_RDWR, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(
            "Another run is working in this folder. Wait for it to end, or use another folder."
        ) from None
    except OSError:
        pass  # Some cluster file systems have no flock; the store's renames are atomic anyway.
