"""Accuracy on validation rows, by which a search may choose settings."""

from biaslab.models._logits import accuracy
from biaslab.models._rows import map_rows
from biaslab.pipeline.task import Task
from biaslab.studies.simplicity.stored import load_ensemble, load_split


def validation(task: Task) -> None:
    x, y = load_split(task, "val")
    value = task.metrics["val_accuracy"] = accuracy(map_rows(load_ensemble(task), x), y)
    task.save_table("scores", [{"metric": "val_accuracy", "value": value}])
