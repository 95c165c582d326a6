"""Copy exports out: `python -m biaslab.pipeline.store.export_job RUN FILE PATH ...`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from biaslab._errors import UserError, plain_errors
from biaslab.pipeline.disk import plain_disk_errors
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.store.copies import copy_out
from biaslab.pipeline.store.export_ledger import is_own, note_export
from biaslab.pipeline.store.records import wait_for


def export(copies: Sequence[tuple[str, str, Path]]) -> None:
    """The run looked at these paths when it began, which may be hours ago."""
    for _, _, path in copies:
        if os.path.lexists(path) and not is_own(path):
            raise UserError(
                f"{path} is not as biaslab wrote it, so it is not replaced. "
                "Move it away, and run again."
            )
    for run, file, path in copies:
        wait_for(run)
        copy_out(STORE / run, file, path)
        note_export(path, run)


if __name__ == "__main__":
    words = sys.argv[1:]
    with plain_errors(), plain_disk_errors():
        export(list(zip(words[::3], words[1::3], map(Path, words[2::3]), strict=True)))
