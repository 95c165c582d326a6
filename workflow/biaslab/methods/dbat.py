"""D-BAT (Pagliardini et al., 2023): agree on the training data, disagree on shifted data."""

from collections.abc import Sequence

import torch
from torch import Tensor

from biaslab.methods._sgd import append, plain_loss, starting_fits, train, unlabelled_batches
from biaslab.methods.training import Fit, Recipe, TrainingData
from biaslab.models._logits import log_probabilities
from biaslab.models.network import Network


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

    def loss(network: Network, x: Tensor, y: Tensor) -> Tensor:
        unlabelled = next(shifted)
        logits = network(unlabelled)
        penalties = torch.stack([agreement(frozen(unlabelled), logits) for frozen in earlier])
        return plain_loss(network, x, y) + strength * penalties.mean(0)

    for member in range(1, members):
        earlier.append(Network.stack([fit.model.members[-1] for fit in fits]).requires_grad_(False))
        additions = train(data, recipe, seeds, loss, member=member)
        for fit, addition in zip(fits, additions, strict=True):
            append(fit, addition)
    return fits
