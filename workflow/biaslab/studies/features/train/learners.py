"""Learn features with any method. Its candidates are the stages, told apart by their `settings`."""

import copy
from collections.abc import Sequence

import torch

from biaslab._errors import UserError
from biaslab.methods.training.rows import NotApplicable
from biaslab.methods.training.schedule import Trained
from biaslab.models._storage import model_bytes
from biaslab.models.classifier import Classifier
from biaslab.models.ensemble import Ensemble
from biaslab.pipeline.task import Task
from biaslab.studies.features.train.context import Context


def features(task: Task) -> None:
    context, lengths = Context(task), task.params.get("lengths")
    stages = [Trained(context.base, torch.zeros(0))]
    if "method" in task.calls:
        try:
            stages = context.train(context.monitor(snapshots=lengths or ()))
        except NotApplicable as reason:
            raise UserError(f"features: this method cannot learn features here. {reason}") from None
    if lengths:
        stages = _at_each(lengths, stages[0])
    for index, stage in enumerate(stages):
        model = stage.model.joined() if isinstance(stage.model, Ensemble) else stage.model
        if not isinstance(model, Classifier):
            raise UserError(
                f"A feature learner must give a Classifier, not a {type(model).__name__}. "
                "Name this method under features.groups.methods instead."
            )
        (path := task.folder / f"{index}.safetensors").write_bytes(model_bytes(model, context.base))
        if not stage.diverged:
            context.require_stored(model, path)
        context.note(stage, str(index))
    task.notes["stages"] = [
        {"settings": stage.settings, "facts": stage.facts, "diverged": stage.diverged}
        for stage in stages
    ]
    context.finish()
    task.metrics["epochs"] = task.notes["epochs"]


def _at_each(lengths: Sequence[int], whole: Trained) -> list[Trained]:
    stages = []
    for step in lengths:
        model = copy.deepcopy(whole.model)
        model.load_state_dict(whole.snapshots[step])
        stages.append(Trained(model, whole.losses[:step], settings={"pretraining_steps": step}))
    return stages
