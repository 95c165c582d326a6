"""An ensemble whose members differ only in their random draws: the control for OrthoP."""

from collections.abc import Sequence

from biaslab.methods._sgd import append, starting_fits, train
from biaslab.methods.training.recipe import Fit, Recipe, TrainingData
from biaslab.models.network import Network

__all__ = ["train_independent"]


def train_independent(
    data: TrainingData,
    recipe: Recipe,
    seeds: Sequence[int],
    *,
    members: int = 2,
    first: Sequence[Network] | None = None,
) -> list[Fit]:
    """Train `members` networks per seed. `first` gives each seed's first, already trained."""
    fits = starting_fits(data, recipe, seeds, first)
    for member in range(1, members):
        for fit, addition in zip(fits, train(data, recipe, seeds, member=member), strict=True):
            append(fit, addition)
    return fits
