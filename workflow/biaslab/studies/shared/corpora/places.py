"""Where a data set's own files are. Paths enter no key and no digest."""

import os
from collections.abc import Iterator
from pathlib import Path

from biaslab.data.published.catalogue import source
from biaslab.pipeline.task import Task


def data_folders(task: Task) -> list[Path]:
    """`data_dir`, and then where downloads go if that cannot be written."""
    roles = [role for role in ("data_dir", "downloads") if role in task.params]
    return [Path(task.params[role]).absolute() for role in roles]


def searched_places(name: str, folders: list[Path]) -> Iterator[Path]:
    """The copy in use, and each place where another would be preferred to it."""
    for copy in source(name).copies:
        for place in copy.places(name, folders):
            yield place
            if copy.contents(place):
                break


def portable(path: str | Path) -> str:
    """Relative, if it is inside the working folder, so that the two can move together."""
    return str(path).removeprefix(os.getcwd() + os.sep)  # noqa: PTH109
