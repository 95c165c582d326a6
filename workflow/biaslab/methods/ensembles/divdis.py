"""DivDis (Lee et al., 2023): heads on one featurizer, made independent on shifted data."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import combinations
from typing import Any

import torch
from torch import Tensor, nn

from biaslab._numeric import require_from_zero
from biaslab.methods.ensembles.members import shifted_batches
from biaslab.methods.training.batch import Batch
from biaslab.methods.training.fit import Phase
from biaslab.methods.training.loop import copy_to_train, descend
from biaslab.methods.training.losses import row_losses
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.models._logits import log_probabilities
from biaslab.models.classifier import Classifier
from biaslab.models.heads import HeadSum, fresh_head

__all__ = ["train_divdis"]


def mutual_information(p: Tensor, q: Tensor) -> Tensor:
    """Between two heads' predictions, from their n × c class probabilities."""
    return _divergence((p.T @ q).flatten() / len(p), p.mean(0).outer(q.mean(0)).flatten())


def train_divdis(
    model: Classifier,
    rows: LabelledRows,
    validation: LabelledRows | None,
    schedule: Schedule,
    *,
    unlabelled: Any = None,
    heads: int = 2,
    diversity: float = 10.0,
    marginal: float = 0.0,
    seed: int = 0,
    monitor: Monitor | None = None,
) -> list[Trained]:
    """Σ CE + `diversity` · mean MI + `marginal` · mean KL(shifted ‖ labelled class shares).

    The last two are on `unlabelled` inputs, by default the validation rows'. Each of the `heads`
    gives a candidate, to be chosen on shifted rows.
    """
    if heads < 2:
        raise ValueError(f"DivDis needs at least two heads, not {heads}.")
    require_from_zero(diversity=diversity, marginal=marginal)
    phase, start = Phase("heads", schedule, seed, monitor).unobserved(), copy_to_train(model)
    shifted = shifted_batches(unlabelled, validation, phase, next(model.parameters()), "DivDis")
    own = [start.head, *(fresh_head(model.head, seed, f"head {i}") for i in range(1, heads))]

    def loss(batch: Batch) -> Tensor:
        logits = _each(own, batch.features)
        target = log_probabilities(_each(own, start.featurizer(shifted(batch.step)))).exp()
        information = torch.stack([mutual_information(p, q) for p, q in combinations(target, 2)])
        total = row_losses(logits, batch.y).mean(-1).sum() + diversity * information.mean()
        if marginal:
            source_shares = log_probabilities(logits.detach()).exp().mean((0, 1))
            total = total + marginal * _divergence(target.mean(1), source_shares).mean()
        return total

    losses = descend(Classifier(start.featurizer, HeadSum(own, 1)), rows, phase, loss).losses
    members = (start.with_parts(deepcopy(start.featurizer), head).eval() for head in own)
    return [Trained(each, losses, settings={"member": i}) for i, each in enumerate(members)]


def _each(heads: Sequence[nn.Module], features: Tensor) -> Tensor:
    return torch.stack([head(features).reshape(len(features), -1) for head in heads])


def _divergence(p: Tensor, q: Tensor) -> Tensor:
    tiny = 1e-12
    return (p * ((p + tiny).log() - (q + tiny).log())).sum(-1)
