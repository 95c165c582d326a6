"""Store a set that the config declares."""

import os
from pathlib import Path

from biaslab._errors import UserError
from biaslab.data.own.loading import image_folder, table_corpus
from biaslab.pipeline.task import Task
from biaslab.studies.shared.corpora.generate import store_corpus, tree


def from_folder(task: Task) -> None:
    folder = _present(task, "folder")
    corpus = image_folder(folder, **task.params["options"])
    store_corpus(task, corpus, tree(folder, files=False))


def from_table(task: Task) -> None:
    """The key covers the tables, so only the images that they name are watched."""
    by_split = {split: _present(task, f"table.{split}") for split in task.params["splits"]}
    tables = by_split or _present(task, "table")
    root = _present(task, "root") if "root" in task.params else None
    store_corpus(task, table_corpus(tables, root=root, **task.params["options"]), [])


def _present(task: Task, key: str) -> Path:
    path = Path(task.params[key]).absolute()
    if not os.path.exists(path):  # noqa: PTH110  Path.exists raises where it may not look.
        name = task.params["name"]
        what = "its table" if key.startswith("table") else "its folder of images"
        raise UserError(
            f"The data set {name} needs {path}, which is missing. Put {what} there, or correct "
            f"datasets.{name}.{key}. A relative path starts from the folder that you run in."
        )
    return path
