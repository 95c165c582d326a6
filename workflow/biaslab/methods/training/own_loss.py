"""The training loop, with a loss of the caller's."""

from typing import Literal

from biaslab._numeric import require_choice
from biaslab.methods.training.batch import Loss
from biaslab.methods.training.fit import Phase
from biaslab.methods.training.loop import copy_to_train, descend
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.methods.training.sets import by_environment, by_value
from biaslab.models.classifier import Classifier

__all__ = ["train_with_loss"]


def train_with_loss(
    model: Classifier,
    rows: LabelledRows,
    schedule: Schedule,
    loss: Loss,
    *,
    by: Literal["environment", "group", "class"] | None = None,
    name: str = "loss",
    seed: int = 0,
    monitor: Monitor | None = None,
) -> Trained:
    """Train a copy of `model` on `rows` by the `schedule`, to lower `loss(batch)`.

    by: the sets that a batch draws from equally, and that `batch.risks` compares. By default the
        rows are pooled, and the batches are those that ERM gets for this `seed`.
    name: of its curve, and of its checkpoint in the `monitor`.

    >>> import torch
    >>> from biaslab.models import linear_classifier
    >>> rows, schedule = LabelledRows(torch.zeros(4, 1), [0, 1, 1, 1]), Schedule(steps=200)
    >>> balanced = lambda batch: batch.risks.mean()
    >>> trained = train_with_loss(linear_classifier(1), rows, schedule, balanced, by="class")
    >>> round(trained.losses[-1].item(), 3)  # ln 2, since the inputs say nothing.
    0.693
    """
    sets = None
    if by:
        require_choice("by", by, ("environment", "group", "class"))
        codes = rows.groups if by == "group" else rows.y
        sets = by_environment(rows, name) if by == "environment" else by_value(codes)
    return descend(copy_to_train(model), rows, Phase(name, schedule, seed, monitor), loss, sets)
