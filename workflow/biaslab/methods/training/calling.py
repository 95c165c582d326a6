"""The one form of a method, and how it is called."""

from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from numbers import Real
from typing import Any

import torch

from biaslab._errors import UserError
from biaslab._seeding import derive_seed
from biaslab.methods.training.checkpoints import numbered_phases
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.models.classifier import Classifier


def call_method(
    function: Callable[..., Any],
    model: Classifier,
    rows: LabelledRows,
    validation: LabelledRows | None,
    schedule: Schedule,
    *,
    seed: int,
    monitor: Monitor | None,
    options: Mapping[str, Any],
) -> list[Trained]:
    """A method may leave out `validation` if it reads none, and give its one candidate bare."""
    name, parameters = getattr(function, "__name__", "A method"), signature(function).parameters
    leading = [p for p in parameters.values() if p.kind <= Parameter.POSITIONAL_OR_KEYWORD]
    count = sum(p.default is p.empty and p.name not in ("seed", "monitor") for p in leading)
    if count not in (3, 4) or not (takes(function, "seed") and takes(function, "monitor")):
        raise UserError(
            f"{name} must take (model, rows, validation, schedule, *, seed, monitor) and then its "
            "options. docs/extending.md has an example."
        )
    given = (model, rows, validation, schedule) if count == 4 else (model, rows, schedule)
    # One value stands for a grid of one.
    grids = {key for key, each in parameters.items() if isinstance(each.default, tuple)}
    options = {k: [v] if k in grids and isinstance(v, Real) else v for k, v in options.items()}
    with torch.random.fork_rng(devices=[]), numbered_phases():
        torch.default_generator.manual_seed(derive_seed(seed, "method"))
        found = function(*given, seed=seed, monitor=monitor, **options)
    candidates = found if isinstance(found, list | tuple) else [found]
    if not candidates or not all(isinstance(each, Trained) for each in candidates):
        raise UserError(f"{name} must give a Trained, or a list of them, and not {found!r:.80}.")
    return list(candidates)


def takes(function: Callable[..., Any], keyword: str) -> bool:
    parameters = signature(function).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
