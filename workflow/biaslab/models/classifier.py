"""A featurizer and a head: the model that every method trains."""

import copy
from typing import Self

from torch import Tensor, nn

from biaslab._numeric import require_counts
from biaslab.models._random import generator
from biaslab.models._sparse import InputLayer

__all__ = ["Classifier", "linear_classifier", "linear_head", "mlp_classifier"]


class Classifier(nn.Module):
    """Any two modules: a `featurizer` of the inputs, and a `head` on its features.

    The head gives one logit per class, or a single one for two classes.

    >>> import torch
    >>> cnn = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    >>> Classifier(cnn, nn.Linear(8, 10))(torch.zeros(5, 3, 32, 32)).shape
    torch.Size([5, 10])
    """

    def __init__(self, featurizer: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.featurizer, self.head = featurizer, head

    def forward(self, x: Tensor) -> Tensor:
        return self.logits(self.featurizer(x))

    def logits(self, features: Tensor) -> Tensor:
        return self.head(features).reshape(len(features), -1)

    def with_parts(self, featurizer: nn.Module, head: nn.Module) -> Self:
        """A copy of the same class that has these two, which are not copied."""
        return copy.deepcopy(self, {id(self.featurizer): featurizer, id(self.head): head})


def mlp_classifier(
    inputs: int, classes: int = 2, *, width: int = 256, depth: int = 2, seed: int = 0
) -> Classifier:
    """`depth` ReLU layers of `width` units on that many `inputs`, and a head for the `classes`.

    The `seed` draws Xavier-uniform weights. Biases are zero.
    """
    require_counts(inputs=inputs, width=width, depth=depth)
    layers: list[nn.Module] = []
    for index in range(depth):
        layer = nn.Linear(width, width) if index else InputLayer(inputs, width)
        layers += [_initialised(layer, seed, f"layer {index}"), nn.ReLU(inplace=True)]
    return Classifier(nn.Sequential(*layers), linear_head(width, classes, seed=seed))


def linear_classifier(inputs: int, classes: int = 2, *, seed: int = 0) -> Classifier:
    """A `linear_head` for the `classes`, drawn by `seed`, on that many `inputs` as they are."""
    return Classifier(nn.Identity(), linear_head(inputs, classes, seed=seed))


def linear_head(width: int, classes: int = 2, *, seed: int = 0) -> nn.Linear:
    """On `width` features, with Xavier-uniform weights from `seed`. Two `classes` get one logit."""
    require_counts(width=width, classes=classes)
    if classes < 2:
        raise ValueError("A classifier needs at least two classes.")
    return _initialised(nn.Linear(width, 1 if classes == 2 else classes), seed, "head")


def _initialised(layer: nn.Linear, seed: int, purpose: str) -> nn.Linear:
    nn.init.xavier_uniform_(layer.weight, generator=generator(seed, purpose))
    nn.init.zeros_(layer.bias)
    return layer
