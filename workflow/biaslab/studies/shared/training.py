"""Build the model, schedule and method that a run was planned with."""

import math
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from typing import Any

import torch
from torch import nn

from biaslab._errors import UserError
from biaslab._seeding import derive_seed
from biaslab.methods.objectives.objective import as_method
from biaslab.methods.training.calling import call_method, takes
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.models.classifier import Classifier
from biaslab.pipeline.task import Task


def build_model(
    choice: Mapping[str, Any], shape: Sequence[int], classes: int, seed: int
) -> Classifier:
    """On the CPU, for rows that hold inputs of that `shape`, flattened."""
    function, options = pkgutil.resolve_name(choice["function"]), dict(choice["options"])
    options |= {"seed": seed} if takes(function, "seed") else {}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, "model"))
        model = function(math.prod(shape) if choice["flat"] else tuple(shape), classes, **options)
    if not isinstance(model, Classifier):
        raise UserError(
            f"{choice['function']} must give a Classifier(featurizer, head), "
            f"not a {type(model).__name__}."
        )
    if choice["flat"] or len(shape) == 1:
        return model
    return Classifier(nn.Sequential(nn.Unflatten(1, tuple(shape)), model.featurizer), model.head)


def make_schedule(section: str, **settings: Any) -> Schedule:
    try:
        return Schedule(**settings)
    except ValueError as error:
        raise UserError(f"{section}: {error}") from None


def train_as_planned(
    task: Task,
    new_model: Callable[[int], Classifier],
    rows: LabelledRows,
    validation: LabelledRows,
    schedule: Schedule,
    monitor: Monitor,
    **supplied: Any,
) -> list[Trained]:
    """`new_model` takes a seed. The method gets what it has a keyword for, of the `supplied`."""
    penalty = task.params.get("penalty")
    function = as_method(penalty) if penalty else task.function("method")
    supplied["new_featurizer"] = lambda seed: new_model(seed).featurizer
    wanted = {name: supplied[name] for name in supplied.keys() & signature(function).parameters}
    return call_method(
        function,
        new_model(task.seed),
        rows,
        validation,
        schedule,
        seed=task.seed,
        monitor=monitor,
        options=wanted | task.params["options"],
    )
