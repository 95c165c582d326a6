"""What a loss or a penalty is computed from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from biaslab.methods.training.losses import residuals, row_losses
from biaslab.methods.training.sampler import Draw
from biaslab.models.classifier import Classifier

__all__ = ["Batch"]


@dataclass
class Batch:
    """One `step`'s rows, as the `model` that is being trained sees them.

    features: n × d, from the featurizer.
    logits: n × c. Two classes have one logit, which is positive for class 1.
    x, y: the inputs and their class numbers.
    losses: each row's cross-entropy.
    risks: the mean loss of each set of rows that the method compares, such as each environment.
    draw: which rows and sets those are.
    """

    draw: Draw
    model: Classifier
    features: Tensor
    step: int = 0

    @property
    def x(self) -> Tensor:
        return self.draw.x

    @property
    def y(self) -> Tensor:
        return self.draw.y

    @cached_property
    def logits(self) -> Tensor:
        return self.model.logits(self.features)

    @cached_property
    def losses(self) -> Tensor:
        return row_losses(self.logits, self.y)

    @cached_property
    def risks(self) -> Tensor:
        return self.losses @ self.draw.means

    @cached_property
    def residuals(self) -> Tensor:
        """Each row's loss, differentiated in its logits."""
        return residuals(self.logits, self.y)

    def by_environment(self, values: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
        """Split `values`, which have the rows along `dim`, into each environment's."""
        return values.split(self.draw.sizes, dim)


Loss = Callable[[Batch], Tensor]


def mean_risk(batch: Batch) -> Tensor:
    return batch.risks.mean()
