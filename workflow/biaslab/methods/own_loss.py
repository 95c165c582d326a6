"""The simplicity study's training, with a loss of the caller's."""

from collections.abc import Callable, Sequence

from torch import Tensor

from biaslab.methods._sgd import train
from biaslab.methods.training.recipe import Fit, Recipe, TrainingData

__all__ = ["train_with_loss"]


def train_with_loss(
    data: TrainingData,
    recipe: Recipe,
    seeds: Sequence[int],
    loss: Callable[[Tensor, Tensor], Tensor],
) -> list[Fit]:
    """Like train_erm, with the same starts and batches.

    All s seeds train at once. `loss` takes their s × n × c logits and s × n class numbers, and
    gives s losses. Two classes have one logit, which is positive for class 1.
    """
    return train(data, recipe, seeds, loss)
