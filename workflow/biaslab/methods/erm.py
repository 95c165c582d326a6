"""Empirical risk minimisation: plain training."""

from collections.abc import Sequence

from biaslab.methods._sgd import train
from biaslab.methods.training.recipe import Fit, Recipe, TrainingData

__all__ = ["train_erm"]


def train_erm(
    data: TrainingData, recipe: Recipe, seeds: Sequence[int], *, snapshots: int = 0
) -> list[Fit]:
    """Minimise the cross-entropy, once per seed.

    With `snapshots` of two or more, keep the first layer at up to that many steps from the first
    to the last. They are denser early on, when the weights change fastest.
    """
    steps = {round(recipe.steps * (i / max(snapshots - 1, 1)) ** 2) for i in range(snapshots)}
    return train(data, recipe, seeds, snapshot_steps=steps)
