"""Learn features. Each learner gives stages, whose `settings` tell them apart."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from biaslab._errors import UserError
from biaslab.methods.features.bonsai import train_bonsai
from biaslab.methods.features.feat import train_feat, train_ifeat
from biaslab.methods.objectives.objective import train_objective
from biaslab.methods.training.rows import NotApplicable
from biaslab.methods.training.schedule import Schedule, Trained
from biaslab.pipeline.task import Task
from biaslab.studies.features.train.context import Context


def features(task: Task) -> None:
    context = Context(task)
    try:
        stages: list[Trained] = task.function("learner")(context, **task.params["options"])
    except NotApplicable as reason:
        raise UserError(f"features.training: {reason}") from None
    for index, stage in enumerate(stages):
        context.keep(stage, str(index))
    task.notes["stages"] = [
        {"settings": stage.settings, "facts": stage.facts, "diverged": stage.diverged}
        for stage in stages
    ]
    context.finish()
    task.metrics["epochs"] = task.notes["epochs"]


def random(context: Context) -> list[Trained]:
    return [Trained(context.model(), torch.zeros(0))]


def erm(context: Context, steps: Sequence[int]) -> list[Trained]:
    schedule, monitor = context.schedule(max(steps)), context.monitor(snapshots=steps)
    whole = train_objective(
        context.model(), context.rows, schedule, seed=context.task.seed, monitor=monitor
    )
    stages = []
    for step, weights in whole.snapshots.items():
        model = copy.deepcopy(whole.model)
        model.load_state_dict(weights)
        stages.append(Trained(model, whole.losses[:step], settings={"pretraining_steps": step}))
    return stages


def feat(context: Context, **options: Any) -> list[Trained]:
    return _learn(train_feat, context, context.schedule(1), options)


def ifeat(context: Context, **options: Any) -> list[Trained]:
    return _learn(train_ifeat, context, context.schedule(1), options)


def bonsai(context: Context, rounds: Sequence[int], steps: int, **training: Any) -> list[Trained]:
    options = {"rounds": rounds, "new_featurizer": lambda seed: context.model(seed).featurizer}
    return [_learn(train_bonsai, context, context.schedule(steps, **training), options)]


def _learn(
    method: Callable[..., Any], context: Context, schedule: Schedule, options: Mapping[str, Any]
) -> Any:
    seed, monitor = context.task.seed, context.monitor()
    return method(context.model(), context.rows, schedule, **options, seed=seed, monitor=monitor)
