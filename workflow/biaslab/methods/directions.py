"""Input directions in order of importance. The first k columns are a basis for P of rank k.

All four functions take the same arguments, so that one can stand in for another.
"""

from typing import Any, Protocol

import torch
from torch import Tensor

from biaslab.models._logits import Model, logits_of
from biaslab.models._random import generator


class Finder(Protocol):
    def __call__(self, model: Any, x: Tensor, *, seed: int = ...) -> Tensor: ...


def weights_svd(model: Any, x: Tensor, *, seed: int = 0) -> Tensor:
    """The right singular vectors of `model.weight`: the paper's method for the rich regime."""
    return torch.linalg.svd(model.weight.detach(), full_matrices=False).Vh.mT


def gradient_svd(model: Model, x: Tensor, *, seed: int = 0, rows: int = 1000) -> Tensor:
    """The right singular vectors of the logits' input gradients, for any differentiable model.

    Logits are centred over classes first, since their common part changes no prediction.
    """
    sample = torch.randperm(len(x), generator=generator(seed, "gradient rows"))[:rows]
    with torch.enable_grad():
        inputs = x[sample.to(x.device)].detach().requires_grad_()
        logits = logits_of(model, inputs)
        if logits.shape[1] > 1:
            logits = logits - logits.mean(1, keepdim=True)
        gram = x.new_zeros(x.shape[1], x.shape[1])
        for total in logits.sum(0):
            (gradients,) = torch.autograd.grad(total, inputs, retain_graph=True)
            gram.addmm_(gradients.mT, gradients)
    return _eigenvectors(gram)


def principal_components(model: Any, x: Tensor, *, seed: int = 0) -> Tensor:
    """A control that ignores the model: the directions in which the data vary most."""
    centred = x - x.mean(0)
    return _eigenvectors(centred.mT @ centred)


def random_directions(model: Any, x: Tensor, *, seed: int = 0) -> Tensor:
    """A control that ignores the model and the data."""
    dimension = x.shape[1]
    draws = torch.randn(dimension, dimension, generator=generator(seed, "random directions"))
    return torch.linalg.qr(draws.to(x)).Q


def _eigenvectors(gram: Tensor) -> Tensor:
    # Constant pixels make many eigenvalues equal, on which float32 can fail to converge.
    return torch.linalg.eigh(gram.double()).eigenvectors.flip(1).to(gram.dtype)
