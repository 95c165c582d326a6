"""D-BAT (Pagliardini et al., 2023): agree on the training data, disagree on shifted data."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from biaslab._numeric import require_counts, require_from_zero
from biaslab.methods.ensembles.members import (
    NewFeaturizer,
    first_member,
    member_phase,
    new_member,
    shifted_batches,
)
from biaslab.methods.training.batch import Batch
from biaslab.methods.training.loop import descend
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.models._logits import log_probabilities
from biaslab.models.classifier import Classifier

__all__ = ["train_dbat"]


def agreement(earlier_logits: Tensor, logits: Tensor) -> Tensor:
    """E[−ln(p(1 − q) + q(1 − p) + 1e-7)], with p and q the chances of the earlier top class."""
    p, top = log_probabilities(earlier_logits).exp().max(-1, keepdim=True)
    q = log_probabilities(logits).exp().gather(-1, top)
    return -(p * (1 - q) + q * (1 - p) + 1e-7).log().mean()


def train_dbat(
    model: Classifier,
    rows: LabelledRows,
    validation: LabelledRows | None,
    schedule: Schedule,
    *,
    unlabelled: Any = None,
    members: int = 2,
    strength: float = 0.1,
    first: Classifier | None = None,
    new_featurizer: NewFeaturizer | None = None,
    seed: int = 0,
    monitor: Monitor | None = None,
) -> list[Trained]:
    """Train `members` in turn on CE + `strength` · their mean agreement with the earlier ones.

    They agree or not on `unlabelled` inputs, by default the validation rows'. Each is a candidate,
    to be chosen on shifted rows. `first` and `new_featurizer` are as in `train_independent`.
    """
    require_counts(members=members)
    require_from_zero(strength=strength)
    phase = member_phase(0, schedule, seed, monitor)
    shifted = shifted_batches(unlabelled, validation, phase, next(model.parameters()), "D-BAT")
    found = [first_member(model, rows, phase, first)]

    def loss(batch: Batch) -> Tensor:
        x = shifted(batch.step)
        with torch.no_grad():
            earlier = [each.model(x) for each in found]
        logits = batch.model(x)
        penalties = torch.stack([agreement(each, logits) for each in earlier])
        return batch.losses.mean() + strength * penalties.mean()

    for member in range(1, members):
        phase = member_phase(member, schedule, seed, monitor)
        found.append(descend(new_member(model, phase, new_featurizer), rows, phase, loss))
    return [replace(each, settings={"member": index}) for index, each in enumerate(found)]
