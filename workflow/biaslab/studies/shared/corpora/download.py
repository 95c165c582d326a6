"""Make sure that a copy of a published set is on disk. No result's key covers this module."""

import os
from pathlib import Path

from biaslab.data.published.catalogue import defining_files, source
from biaslab.data.published.downloads import fetch
from biaslab.pipeline.config.credentials import as_given
from biaslab.pipeline.store.watch import watch
from biaslab.pipeline.task import Task
from biaslab.studies.shared.corpora.places import data_folders, portable, searched_places


def download(task: Task) -> None:
    name, folders = task.params["source"], data_folders(task)
    target = next(filter(_is_writable, folders), folders[-1])
    options = task.params["options"]
    mirrors = [url for address in options["mirrors"] for url in as_given(address) or [address]]
    root = fetch(name, target, data_dir=folders, mirrors=mirrors, verify=options["verify"])
    print(f"{source(name).title} is in {root}.")
    watch(task, map(portable, [*searched_places(name, folders), *defining_files(name, folders)]))


def _is_writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    return os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)  # noqa: PTH112
