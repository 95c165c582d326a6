"""Tell a full disk from other failures, and say so in one way."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from biaslab._errors import UserError
from biaslab.pipeline.paths import RESULTS

DISK_FULL = (
    f"The disk that holds {RESULTS}/ is full. Free some space, as with `biaslab prune`, and run "
    "again: finished work is kept."
)
# The last is numpy's word for a write that was cut short.
_NO_ROOM = r"No space left on device|quota exceeded|disk is full|\d+ requested and \d+ written"
_NEARLY_NOTHING = 1_000_000  # bytes


def is_disk_full(error: BaseException) -> bool:
    """By its words, because libraries wrap the system's error in their own."""
    return bool(re.search(_NO_ROOM, str(error)))


def has_no_room() -> bool:
    return shutil.disk_usage(RESULTS).free < _NEARLY_NOTHING


@contextmanager
def plain_disk_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_disk_full(error):
            raise UserError(DISK_FULL) from None
        raise
