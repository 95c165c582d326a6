"""Plain training with more weight decay: the cheapest rival to an ensemble under noise."""

from collections.abc import Sequence
from dataclasses import replace

from biaslab.methods._sgd import train
from biaslab.methods.training.recipe import Fit, Recipe, TrainingData

__all__ = ["train_with_more_decay"]


def train_with_more_decay(
    data: TrainingData, recipe: Recipe, seeds: Sequence[int], *, factor: float = 10.0
) -> list[Fit]:
    """Multiply the recipe's weight decay by `factor`."""
    return train(data, replace(recipe, weight_decay=factor * recipe.weight_decay), seeds)
