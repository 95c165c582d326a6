"""D-BAT (Pagliardini et al., 2023): agree on the training data, disagree on shifted data."""

from collections.abc import Sequence

import torch
from torch import Tensor

from biaslab.methods._sgd import append, starting_fits, train, unlabelled_batches
from biaslab.methods.training.recipe import Fit, Recipe, TrainingData
from biaslab.models._logits import cross_entropy, log_probabilities
from biaslab.models.network import Network

__all__ = ["train_dbat"]


def agreement(earlier_logits: Tensor, logits: Tensor) -> Tensor:
    """E[−ln(p(1 − q) + q(1 − p) + 1e-7)], with p and q the chances of the earlier top class."""
    p, top = log_probabilities(earlier_logits).exp().max(-1, keepdim=True)
    q = log_probabilities(logits).exp().gather(-1, top)
    return -(p * (1 - q) + q * (1 - p) + 1e-7).log().mean((-2, -1))


def train_dbat(
    data: TrainingData,
    recipe: Recipe,
    seeds: Sequence[int],
    *,
    members: int = 2,
    strength: float = 0.1,
    first: Sequence[Network] | None = None,
) -> list[Fit]:
    """Train members in turn on CE + strength · the mean `agreement` with the earlier ones.

    Pick one member on shifted validation rows; their average is not the method's answer.
    """
    shifted = unlabelled_batches(data, recipe, seeds, "D-BAT")
    fits = starting_fits(data, recipe, seeds, first)
    earlier: list[Network] = []
    earlier_logits: list[Tensor] = []

    def with_shifted(x: Tensor) -> Tensor:
        unlabelled = next(shifted)
        earlier_logits[:] = [frozen(unlabelled) for frozen in earlier]
        return torch.cat([x, unlabelled], 1)

    def loss(logits: Tensor, y: Tensor) -> Tensor:
        labelled, unlabelled = logits.chunk(2, 1)
        penalties = torch.stack([agreement(each, unlabelled) for each in earlier_logits])
        return cross_entropy(labelled, y) + strength * penalties.mean(0)

    for member in range(1, members):
        earlier.append(Network.stack([fit.model.members[-1] for fit in fits]).requires_grad_(False))
        additions = train(data, recipe, seeds, loss, augment=with_shifted, member=member)
        for fit, addition in zip(fits, additions, strict=True):
            append(fit, addition)
    return fits
