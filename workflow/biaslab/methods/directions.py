"""The `rank` most important input directions, as orthonormal columns, most important first.

All four functions take the same arguments, so that one can stand in for another.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from biaslab.models._logits import Model, logits_of
from biaslab.models._random import generator
from biaslab.models._rows import Rows, chunks, mean_row

# Beyond this many numbers, blocks of rows are summed into a Gram matrix instead of being kept.
_MOST_STACKED = 1 << 23


def weights_svd(model: Any, x: Rows, rank: int, *, seed: int = 0) -> Tensor:
    """The right singular vectors of `model.weight`: the paper's method for the rich regime."""
    return torch.linalg.svd(model.weight.detach(), full_matrices=False).Vh[:rank].mT


def gradient_svd(model: Model, x: Rows, rank: int, *, seed: int = 0, rows: int = 1000) -> Tensor:
    """The right singular vectors of the logits' input gradients, for any differentiable model.

    Logits are centred over classes first, since their common part changes no prediction.
    """
    sample = torch.randperm(len(x), generator=generator(seed, "gradient rows"))[:rows]
    with torch.enable_grad():
        inputs = x[sample.to(x.device)].detach().requires_grad_()
        logits = logits_of(model, inputs)
        if logits.shape[1] > 1:
            logits = logits - logits.mean(1, keepdim=True)
        totals = logits.sum(0).unbind()
    gradients = (torch.autograd.grad(t, inputs, retain_graph=True)[0] for t in totals)
    return _right_singular_vectors(gradients, (logits.numel(), x.shape[1]), rank)


def principal_components(model: Any, x: Rows, rank: int, *, seed: int = 0) -> Tensor:
    """A control that ignores the model: the directions in which the data vary most."""
    centre = mean_row(x)
    return _right_singular_vectors((rows - centre for rows in chunks(x)), x.shape, rank)


def random_directions(model: Any, x: Rows, rank: int, *, seed: int = 0) -> Tensor:
    """A control that ignores the model and the data."""
    stream = generator(seed, "random directions")
    draws = [torch.randn(x.shape[1], generator=stream) for _ in range(rank)]
    return torch.linalg.qr(torch.stack(draws, 1).to(x.device, x.dtype)).Q


def _right_singular_vectors(blocks: Iterable[Tensor], shape: Sequence[int], rank: int) -> Tensor:
    """Of the matrix of this shape that the blocks make, one below the other."""
    rows, dimension = shape
    if rows <= dimension:
        return torch.linalg.svd(torch.cat(list(blocks)), full_matrices=False).Vh[:rank].mT
    import scipy.linalg

    # For a tall matrix, a few eigenvectors of the Gram matrix cost far less than an SVD.
    if rows * dimension <= _MOST_STACKED:
        blocks = [torch.cat(list(blocks))]
    gram = np.zeros((dimension, dimension))
    for block in blocks:
        gram += (block.mT @ block).cpu().numpy()
    _, vectors = scipy.linalg.eigh(gram, subset_by_index=[max(dimension - rank, 0), dimension - 1])
    return torch.from_numpy(vectors).flip(1).to(block)
