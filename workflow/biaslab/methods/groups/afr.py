"""Automatic Feature Reweighting (Qiu et al., 2023)."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor

from biaslab._numeric import require_from_zero
from biaslab.methods.training.batch import Batch
from biaslab.methods.training.fit import Phase
from biaslab.methods.training.group_labels import needs_group_labels
from biaslab.methods.training.inference import apply_in_batches, featurized
from biaslab.methods.training.loop import copy_to_train, descend, fit_means
from biaslab.methods.training.losses import row_losses
from biaslab.methods.training.rows import LabelledRows, NotApplicable
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.methods.training.sets import split_off, subset, where
from biaslab.models.classifier import Classifier

__all__ = ["train_afr"]

_HELD_BACK = 0.2


@needs_group_labels("tuning")
def train_afr(
    model: Classifier,
    rows: LabelledRows,
    validation: LabelledRows | None,
    schedule: Schedule,
    *,
    gammas: Sequence[float] = (1, 2, 4, 8, 16),
    anchors: Sequence[float] = (0, 0.1),
    head_steps: int = 500,
    head_learning_rate: float = 0.01,
    seed: int = 0,
    monitor: Monitor | None = None,
) -> list[Trained]:
    """ERM on 80% of the rows, then its head on the rest, weighted towards those it doubts.

    A row weighs exp(−γ·p) / (its class's count), where p is ERM's probability of its label. The
    head takes `head_steps` full-batch steps of `head_learning_rate`, clipped at norm 1, with
    anchor·‖head − start‖² added. Each pair of the `gammas` and `anchors` gives a candidate.
    """
    for value in (*gammas, *anchors):
        require_from_zero(gammas_and_anchors=value)
    held = split_off(rows, _HELD_BACK, seed)
    if not held.any():
        raise NotApplicable("AFR splits the training rows in two, and these are too few.")
    first = Phase("erm", schedule, seed, monitor).unobserved()
    erm = fit_means(model, rows, first, [where(~held)]).model
    rest = featurized(erm, subset(rows, where(held)))
    logits = apply_in_batches(erm.head, rest.x).reshape(len(rest), -1)
    y = rest.y.to(logits.device)
    confidence, class_sizes = (-row_losses(logits, y)).exp(), rest.y.bincount()[rest.y].to(logits)
    descent = Schedule(
        steps=head_steps,
        learning_rate=head_learning_rate,
        optimiser="sgd",
        momentum=0,
        max_gradient_norm=1,
    )
    candidates = []
    for gamma, anchor in product(gammas, anchors):
        weights = (-gamma * confidence - class_sizes.log()).softmax(0)
        phase = Phase(f"head {gamma:g} {anchor:g}", descent, seed, monitor, frozen=True)
        candidates.append(_refit(erm, rest, weights, anchor, phase))
        candidates[-1].settings = {"gamma": gamma, "anchor": anchor}
    return candidates


def _refit(
    erm: Classifier, rows: LabelledRows, weights: Tensor, anchor: float, phase: Phase
) -> Trained:
    model = copy_to_train(erm, frozen=True)
    pairs = list(zip(model.head.parameters(), erm.head.parameters(), strict=True))

    def loss(batch: Batch) -> Tensor:
        drift = torch.stack([(now - start.detach()).square().sum() for now, start in pairs]).sum()
        return batch.losses @ weights + anchor * drift

    return descend(model, rows, phase, loss)
