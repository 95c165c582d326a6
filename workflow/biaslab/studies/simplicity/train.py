"""Train one method on one data set, all missing seeds at once. It never opens a test split."""

from functools import partial
from typing import Any

from safetensors.torch import save_file

from biaslab.methods.training.recipe import Fit, Recipe, TrainingData
from biaslab.pipeline.task import Task
from biaslab.studies.shared.curves import loss_curve
from biaslab.studies.simplicity.stored import has_shuffled, load_model, load_split

_CURVE_POINTS = 40


def train(tasks: list[Task]) -> None:
    task = tasks[0]
    data = TrainingData(
        *load_split(task, task.params["split"]),
        *load_split(task, "val"),
        unlabelled=load_split(task, "train_shuffled")[0] if has_shuffled(task) else None,
        classes=len(task.inputs["data"].notes.get("classes", ())),
    )
    options: dict[str, Any] = dict(task.params["options"])
    if "first" in task.inputs:
        options["first"] = [load_model(each, "first").members[0] for each in tasks]
    if "finder" in task.calls:
        options["finder"] = task.function("finder")
    if "refiner" in task.calls:
        options["refiner"] = partial(task.function("refiner"), steps=task.params["refine_steps"])
    recipe = Recipe(**task.params["recipe"])
    fits = task.function("method")(data, recipe, [each.seed for each in tasks], **options)
    for each, fit in zip(tasks, fits, strict=True):
        _save(each, fit)


def _save(task: Task, fit: Fit) -> None:
    save_file(fit.model.to_tensors(), task.folder / "model.safetensors")
    if fit.snapshots:
        weights = {str(step): weight.cpu().contiguous() for step, weight in fit.snapshots.items()}
        save_file(weights, task.folder / "snapshots.safetensors")
    curves: list[dict[str, Any]] = []
    for member, losses in fit.losses.items():
        name = f"train_loss/member_{member}" if member else "train_loss"
        curves += loss_curve(name, losses, _CURVE_POINTS)
    task.save_table("curves", curves)
    task.notes["description"] = fit.stopped
