"""The `rank` most important input directions, as orthonormal columns, most important first.

All four functions take the same arguments, so that one can stand in for another.
"""

from typing import Any

import scipy.linalg
import torch
from torch import Tensor

from biaslab.models._logits import Model, logits_of
from biaslab.models._random import generator


def weights_svd(model: Any, x: Tensor, rank: int, *, seed: int = 0) -> Tensor:
    """The right singular vectors of `model.weight`: the paper's method for the rich regime."""
    return torch.linalg.svd(model.weight.detach(), full_matrices=False).Vh[:rank].mT


def gradient_svd(model: Model, x: Tensor, rank: int, *, seed: int = 0, rows: int = 1000) -> Tensor:
    """The right singular vectors of the logits' input gradients, for any differentiable model.

    Logits are centred over classes first, since their common part changes no prediction.
    """
    sample = torch.randperm(len(x), generator=generator(seed, "gradient rows"))[:rows]
    with torch.enable_grad():
        inputs = x[sample.to(x.device)].detach().requires_grad_()
        logits = logits_of(model, inputs)
        if logits.shape[1] > 1:
            logits = logits - logits.mean(1, keepdim=True)
        gradients = [torch.autograd.grad(t, inputs, retain_graph=True)[0] for t in logits.sum(0)]
    return _right_singular_vectors(torch.cat(gradients), rank)


def principal_components(model: Any, x: Tensor, rank: int, *, seed: int = 0) -> Tensor:
    """A control that ignores the model: the directions in which the data vary most."""
    return _right_singular_vectors(x - x.mean(0), rank)


def random_directions(model: Any, x: Tensor, rank: int, *, seed: int = 0) -> Tensor:
    """A control that ignores the model and the data."""
    stream = generator(seed, "random directions")
    draws = [torch.randn(x.shape[1], generator=stream) for _ in range(rank)]
    return torch.linalg.qr(torch.stack(draws, 1).to(x)).Q


def _right_singular_vectors(matrix: Tensor, rank: int) -> Tensor:
    rows, dimension = matrix.shape
    if rows <= dimension:
        return torch.linalg.svd(matrix, full_matrices=False).Vh[:rank].mT
    # For a tall matrix, a few eigenvectors of the Gram matrix cost far less than an SVD.
    gram = (matrix.mT @ matrix).cpu().double().numpy()
    _, vectors = scipy.linalg.eigh(gram, subset_by_index=[max(dimension - rank, 0), dimension - 1])
    return torch.from_numpy(vectors).flip(1).to(matrix)
