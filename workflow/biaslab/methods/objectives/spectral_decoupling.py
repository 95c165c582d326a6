"""Spectral decoupling (Pezeshki et al., 2021)."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from biaslab.methods._sgd import train
from biaslab.methods.training.recipe import Fit, Recipe, TrainingData
from biaslab.models._logits import cross_entropy

__all__ = ["train_spectral_decoupling"]


def train_spectral_decoupling(
    data: TrainingData, recipe: Recipe, seeds: Sequence[int], *, strength: float = 0.1
) -> list[Fit]:
    """Minimise CE + strength · mean(logit²). The penalty replaces the recipe's weight decay."""

    def loss(logits: Tensor, y: Tensor) -> Tensor:
        return cross_entropy(logits, y) + strength * logits.square().mean((-2, -1))

    return train(data, replace(recipe, weight_decay=0), seeds, loss)
