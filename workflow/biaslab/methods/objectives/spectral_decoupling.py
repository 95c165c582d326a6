"""Spectral decoupling (Pezeshki et al., 2021)."""

from dataclasses import replace

from torch import Tensor

from biaslab._numeric import require_from_zero
from biaslab.methods.training.batch import Batch
from biaslab.methods.training.own_loss import train_with_loss
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.models.classifier import Classifier

__all__ = ["train_spectral_decoupling"]


def train_spectral_decoupling(
    model: Classifier,
    rows: LabelledRows,
    schedule: Schedule,
    *,
    strength: float = 0.1,
    seed: int = 0,
    monitor: Monitor | None = None,
) -> Trained:
    """Minimise CE + `strength` · mean(logit²). The penalty replaces the schedule's l2."""
    require_from_zero(strength=strength)

    def loss(batch: Batch) -> Tensor:
        return batch.losses.mean() + strength * batch.logits.square().mean()

    own = replace(schedule, l2=0)
    return train_with_loss(model, rows, own, loss, name="decoupled", seed=seed, monitor=monitor)
