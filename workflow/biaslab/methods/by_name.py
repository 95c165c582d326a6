"""Any registered method, by its name."""

from typing import TYPE_CHECKING, Any

from biaslab._registry import METHODS
from biaslab.methods.objectives.objective import as_method
from biaslab.methods.training.calling import call_method
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.models.classifier import Classifier

if TYPE_CHECKING:  # So the key of a run that calls `train` covers every method that it might name.
    import biaslab.methods  # noqa: F401

__all__ = ["available", "train"]


def available() -> list[str]:
    """The names of the registered methods: ours, and those of the plugins that are imported.

    >>> {"erm", "irmv1", "group_dro", "ifeat", "orthop"} <= set(available())
    True
    """
    return list(METHODS)


def train(
    name: str,
    model: Classifier,
    rows: LabelledRows,
    schedule: Schedule,
    *,
    validation: LabelledRows | None = None,
    seed: int = 0,
    monitor: Monitor | None = None,
    **options: Any,
) -> list[Trained]:
    """Train copies of `model` on `rows` by the `schedule`, with the method of that `name`.

    It gives the method's candidates, such as one for each point of its grid or each of its rounds,
    and chooses none. `validation` rows are for the methods that fit on them, or infer their groups.
    `seed` picks all random draws, `monitor` what is kept on the way, and `options` are the method's
    own. It raises NotApplicable, with the reason, if the rows lack what the method needs.

    >>> import torch
    >>> from biaslab.models import linear_classifier
    >>> rows = LabelledRows(torch.zeros(4, 1), [0, 1, 1, 1])
    >>> schedule = Schedule(steps=300, learning_rate=0.1)
    >>> (trained,) = train("erm", linear_classifier(1), rows, schedule)
    >>> round(trained.model(rows.x[:1]).sigmoid().item(), 2)
    0.75
    """
    entry = METHODS.named(name)
    function = as_method(name) if entry.is_penalty else entry.load()
    return call_method(
        function, model, rows, validation, schedule, seed=seed, monitor=monitor, options=options
    )
