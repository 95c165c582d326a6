"""SELF (LaBonte, Muthukumar and Kumar, 2023): fine-tune the head on a few disputed rows."""

import copy
from collections.abc import Sequence
from itertools import product
from typing import Literal

import torch
from torch import Tensor

from biaslab._numeric import require_choice, require_counts, require_from_zero
from biaslab.methods.training.fit import Phase
from biaslab.methods.training.group_labels import needs_group_labels
from biaslab.methods.training.inference import apply_in_batches, featurized, take
from biaslab.methods.training.loop import fit_means
from biaslab.methods.training.losses import row_losses
from biaslab.methods.training.rows import LabelledRows, NotApplicable
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.methods.training.sets import by_value, everything, split_off, subset, where
from biaslab.models._logits import log_probabilities
from biaslab.models._random import generator
from biaslab.models.classifier import Classifier

__all__ = ["train_self"]


@needs_group_labels("tuning")
def train_self(
    model: Classifier,
    rows: LabelledRows,
    validation: LabelledRows | None,
    schedule: Schedule,
    *,
    ranking: Literal["early", "dropout", "loss"] = "early",
    early_share: float = 0.1,
    dropout: float = 0.5,
    counts: Sequence[int] = (20, 100, 500),
    head_steps: int = 250,
    head_learning_rates: Sequence[float] = (1e-3, 1e-2),
    seed: int = 0,
    monitor: Monitor | None = None,
) -> list[Trained]:
    """ERM, then its head on the top `counts` rows of half the validation set, class-balanced.

    The `ranking` is by their loss, or by the KL divergence from ERM's prediction of that after
    `early_share` of its steps, or of that with `dropout` on its features. The head takes
    `head_steps` at each of the `head_learning_rates`. Only the other half, the candidates'
    `selection_rows`, may choose among them.
    """
    require_choice("ranking", ranking, ("early", "dropout", "loss"))
    require_from_zero(below=1, early_share=early_share, dropout=dropout)
    for count in counts:
        require_counts(counts=count)
    half = None if validation is None else split_off(validation, 0.5, seed)
    if validation is None or half is None or not half.any():
        raise NotApplicable("SELF fits on half of the validation rows, and there are too few.")
    early_step = round(early_share * schedule.steps)
    erm = fit_means(model, rows, Phase("erm", schedule, seed, monitor).unobserved([early_step]))
    inputs = subset(validation, where(half))
    pool = featurized(erm.model, inputs)
    with torch.no_grad():
        features = take(pool.x, everything(pool), erm.losses)
        logits = erm.model.logits(features)
        if ranking == "loss":
            doubt = row_losses(logits, pool.y.to(logits.device))
        elif ranking == "dropout":
            kept = torch.rand(features.shape, generator=generator(seed, "dropout")) >= dropout
            thinned = features * kept.to(features) / (1 - dropout)
            doubt = _divergence(logits, erm.model.logits(thinned))
        else:
            early = copy.deepcopy(erm.model)
            early.load_state_dict(erm.snapshots[early_step])
            doubt = _divergence(logits, apply_in_batches(early, inputs.x))
    order, candidates = doubt.cpu().argsort(descending=True, stable=True), []
    for count, rate in product(sorted({min(c, len(pool)) for c in counts}), head_learning_rates):
        top = order[:count]
        descent = Schedule(steps=head_steps, learning_rate=rate, optimiser="sgd")
        phase = Phase(f"head {count} {rate:g}", descent, seed, monitor, frozen=True)
        trained = fit_means(erm.model, pool, phase, [top[each] for each in by_value(pool.y[top])])
        trained.settings = {"count": count, "head_learning_rate": rate}
        trained.selection_rows = where(~half)
        candidates.append(trained)
    return candidates


def _divergence(logits: Tensor, other: Tensor) -> Tensor:
    first, second = log_probabilities(logits), log_probabilities(other)
    return (first.exp() * (first - second)).sum(-1)
