"""Copy a hub model into the store, so that compute nodes need no network."""

import shutil

from biaslab.models.pretrained.checkpoint import hub_folder, model_files
from biaslab.pipeline.task import Task


def download(task: Task) -> None:
    name = task.params["name"]
    snapshot = hub_folder(name, task.params["revision"])
    for place, path in model_files(snapshot, name).items():
        (task.folder / place).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, task.folder / place)
    task.notes["description"] = f"{name}, at commit {snapshot.name}."
