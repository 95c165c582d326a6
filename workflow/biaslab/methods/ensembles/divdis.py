"""DivDis (Lee et al., 2023): heads on one hidden layer, made independent on shifted data."""

from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor

from biaslab.methods._sgd import train, unlabelled_batches
from biaslab.methods.training.recipe import Fit, Recipe, TrainingData
from biaslab.models._logits import cross_entropy, log_probabilities
from biaslab.models.ensemble import Ensemble
from biaslab.models.network import Network

__all__ = ["train_divdis"]


def mutual_information(p: Tensor, q: Tensor) -> Tensor:
    """Between two heads' predictions, from their class probabilities (..., n, c)."""
    joint = p.mT @ q / p.shape[-2]
    product = p.mean(-2).unsqueeze(-1) * q.mean(-2).unsqueeze(-2)
    return _divergence(joint.flatten(-2), product.flatten(-2))


def train_divdis(
    data: TrainingData,
    recipe: Recipe,
    seeds: Sequence[int],
    *,
    heads: int = 2,
    diversity: float = 10.0,
    marginal: float = 0.0,
) -> list[Fit]:
    """Minimise Σ CE + diversity · mean MI + marginal · mean KL(shifted ‖ labelled class shares).

    Each head becomes a member. Pick one on shifted validation rows.
    """
    if heads < 2:
        raise ValueError(f"DivDis needs at least two heads, not {heads}.")
    shifted = unlabelled_batches(data, recipe, seeds, "DivDis")

    def with_shifted(x: Tensor) -> Tensor:
        return torch.cat([x, next(shifted)], 1)

    def loss(logits: Tensor, y: Tensor) -> Tensor:
        labelled, unlabelled = torch.stack(logits.chunk(heads, -1)).chunk(2, -2)
        target = log_probabilities(unlabelled).exp()
        source_shares = log_probabilities(labelled.detach()).exp().mean((0, -2))
        information = torch.stack([mutual_information(p, q) for p, q in combinations(target, 2)])
        return (
            cross_entropy(labelled, y.expand(heads, -1, -1)).sum(0)
            + diversity * information.mean(0)
            + marginal * _divergence(target.mean(-2), source_shares).mean(0)
        )

    fits = train(data, recipe, seeds, loss, augment=with_shifted, heads=heads)
    return [Fit(_split_heads(fit.model.members[0], heads), fit.losses) for fit in fits]


def _divergence(p: Tensor, q: Tensor) -> Tensor:
    tiny = 1e-12
    return (p * ((p + tiny).log() - (q + tiny).log())).sum(-1)


def _split_heads(network: Network, heads: int) -> Ensemble:
    state = network.state_dict()
    per_head = ["readout"] if "readout" in state else ["weight", "bias"]
    return Ensemble(
        [
            Network.from_tensors(state | {name: state[name].chunk(heads)[h] for name in per_head})
            for h in range(heads)
        ]
    )
