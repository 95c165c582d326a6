"""Read logits of shape (..., n, c). A single logit stands for class 1 of a binary task."""

from collections.abc import Callable

import torch
from torch import Tensor

Model = Callable[[Tensor], Tensor]


def logits_of(model: Model, x: Tensor) -> Tensor:
    """The model's output as n × c, also when it returns one number per row."""
    return model(x).reshape(len(x), -1)


def predict(logits: Tensor) -> Tensor:
    return (logits[..., 0] > 0).long() if logits.shape[-1] == 1 else logits.max(-1).indices


def log_probabilities(logits: Tensor) -> Tensor:
    if logits.shape[-1] == 1:
        return torch.nn.functional.logsigmoid(torch.cat([-logits, logits], -1))
    # Along the last axis, few classes cannot fill a vector register.
    return logits.mT.log_softmax(-2).mT


def cross_entropy(logits: Tensor, y: Tensor) -> Tensor:
    """The mean over rows, one value per leading index."""
    return -log_probabilities(logits).gather(-1, y.unsqueeze(-1)).mean((-2, -1))


def accuracy(logits: Tensor, y: Tensor) -> float:
    return int((predict(logits) == y).sum()) / len(y)
