"""Plain training with more weight decay: the cheapest rival to an ensemble under noise."""

from dataclasses import replace

from biaslab.methods.training.fit import Phase
from biaslab.methods.training.loop import fit_means
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.models.classifier import Classifier

__all__ = ["train_with_more_decay"]


def train_with_more_decay(
    model: Classifier,
    rows: LabelledRows,
    schedule: Schedule,
    *,
    factor: float = 10.0,
    seed: int = 0,
    monitor: Monitor | None = None,
) -> Trained:
    """ERM, with the schedule's l2 multiplied by `factor`."""
    decayed = replace(schedule, l2=factor * schedule.l2)
    return fit_means(model, rows, Phase("decayed", decayed, seed, monitor))
