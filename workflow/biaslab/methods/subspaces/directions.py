"""The `rank` most important input directions, as orthonormal columns, most important first.

All four functions take the same arguments, so that one can stand in for another.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from biaslab._numeric import to_numpy
from biaslab.models._logits import Model, logits_of
from biaslab.models._random import generator
from biaslab.models._rows import Rows, chunks, mean_row, take
from biaslab.models.network import Network

__all__ = ["gradient_svd", "principal_components", "random_directions", "weights_svd"]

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
    inputs = take(x, sample).detach()
    if type(model) is Network and rank <= len(model.weight) <= min(inputs.shape):
        # The gradients are G·W, and the small R of G = QR stands in for the tall G.
        factor = inputs.new_zeros(0, len(model.weight))
        for block in _gradients(model.last_layer, model.first_layer(inputs).detach())[0]:
            factor = torch.linalg.qr(torch.cat([factor, block]), mode="r").R
        return (
            torch.linalg.svd(factor @ model.seen_weight().detach(), full_matrices=False)
            .Vh[:rank]
            .mT
        )
    blocks, count = _gradients(model, inputs)
    return _right_singular_vectors(blocks, (count * len(inputs), x.shape[1]), rank)


def principal_components(model: Any, x: Rows, rank: int, *, seed: int = 0) -> Tensor:
    """A control that ignores the model: the directions in which the data vary most."""
    centre = mean_row(x)
    return _right_singular_vectors((rows - centre for rows in chunks(x)), x.shape, rank)


def random_directions(model: Any, x: Rows, rank: int, *, seed: int = 0) -> Tensor:
    """A control that ignores the model and the data."""
    stream = generator(seed, "random directions")
    draws = [torch.randn(x.shape[1], generator=stream) for _ in range(rank)]
    return torch.linalg.qr(torch.stack(draws, 1).to(x.device, x.dtype)).Q


@torch.enable_grad()
def _gradients(model: Model, inputs: Tensor) -> tuple[Iterator[Tensor], int]:
    """Each centred logit's gradients in turn, and how many logits there are."""
    logits = logits_of(model, inputs.requires_grad_())
    if logits.shape[1] > 1:
        logits = logits - logits.mean(1, keepdim=True)
    totals = logits.sum(0).unbind()
    return (torch.autograd.grad(t, inputs, retain_graph=True)[0] for t in totals), len(totals)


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
        # numpy sees that the product is symmetric, and computes half of it.
        rows_here = block.detach().numpy() if block.is_cpu else block
        gram += to_numpy(rows_here.T @ rows_here)
    _, vectors = scipy.linalg.eigh(gram, subset_by_index=[max(dimension - rank, 0), dimension - 1])
    return torch.from_numpy(vectors).flip(1).to(block)
