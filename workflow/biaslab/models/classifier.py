"""A featurizer and a head: the model that the feature learning and group methods train."""

from torch import Tensor, nn

from biaslab._numeric import require_counts
from biaslab.models._random import generator
from biaslab.models._relu_layers import ReluLayers

__all__ = ["Classifier", "linear_classifier", "linear_head", "mlp_classifier"]


class Classifier(nn.Module):
    """Any two modules. The head gives one logit per class, or a single one for two classes."""

    def __init__(self, featurizer: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.featurizer, self.head = featurizer, head

    def forward(self, x: Tensor) -> Tensor:
        return self.logits(self.featurizer(x))

    def logits(self, features: Tensor) -> Tensor:
        return self.head(features).reshape(len(features), -1)


def mlp_classifier(
    inputs: int, classes: int = 2, *, width: int = 256, depth: int = 2, seed: int = 0
) -> Classifier:
    """`depth` ReLU layers and a linear head, with Xavier-uniform weights and zero biases."""
    require_counts(inputs=inputs, width=width, depth=depth)
    layers: list[nn.Module] = []
    for index in range(depth):
        layer = nn.Linear(width if index else inputs, width)
        layers += [_initialised(layer, seed, f"layer {index}"), nn.ReLU(inplace=True)]
    return Classifier(ReluLayers(*layers), linear_head(width, classes, seed=seed))


def linear_classifier(inputs: int, classes: int = 2, *, seed: int = 0) -> Classifier:
    """A linear head on the inputs themselves, for features that were extracted before."""
    return Classifier(nn.Identity(), linear_head(inputs, classes, seed=seed))


def linear_head(width: int, classes: int = 2, *, seed: int = 0) -> nn.Linear:
    require_counts(width=width, classes=classes)
    if classes < 2:
        raise ValueError("A classifier needs at least two classes.")
    return _initialised(nn.Linear(width, 1 if classes == 2 else classes), seed, "head")


def _initialised(layer: nn.Linear, seed: int, purpose: str) -> nn.Linear:
    nn.init.xavier_uniform_(layer.weight, generator=generator(seed, purpose))
    nn.init.zeros_(layer.bias)
    return layer
