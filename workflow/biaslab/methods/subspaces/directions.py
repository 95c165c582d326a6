"""The `rank` most important input directions, as orthonormal columns, most important first.

All four functions take the same arguments, so that one can stand in for another. `model` is a torch
module, a fitted scikit-learn classifier or a function from a tensor to logits. `x` is a tensor, an
array or a data frame. Rows of several axes, such as images, are flattened.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from biaslab._numeric import to_numpy
from biaslab.methods.training.rows import NotApplicable
from biaslab.models._any_model import is_differentiable, on_rows
from biaslab.models._logits import Model, logits_of
from biaslab.models._random import generator
from biaslab.models._rows import chunks, mean_row, take
from biaslab.models.network import Network

__all__ = ["gradient_svd", "principal_components", "random_directions", "weights_svd"]

# A model is given no more input numbers at once, which for images is a small batch.
_NUMBERS_AT_ONCE = 1 << 21
# Beyond this many numbers, blocks of rows are summed into a Gram matrix instead of being kept.
_MOST_STACKED = 1 << 23


def weights_svd(model: Any, x: Any, rank: int, *, seed: int = 0) -> Tensor:
    """The first `rank` right singular vectors of the linear layer with which `model` reads `x`.

    This is the paper's method for the rich regime. It has no use for the `seed`.
    """
    weight = getattr(model, "coef_", getattr(model, "weight", None))
    if isinstance(model, nn.Module):
        weight = next((each for each in model.parameters() if each.ndim > 1), None)
    if weight is None or weight.ndim != 2 or weight.shape[1] != np.prod(np.shape(x)[1:]):
        raise NotApplicable(
            "weights_svd needs a model that starts with a linear layer. Use gradient_svd."
        )
    return torch.linalg.svd(torch.as_tensor(weight).detach(), full_matrices=False).Vh[:rank].mT


def gradient_svd(model: Any, x: Any, rank: int, *, seed: int = 0, rows: int = 1000) -> Tensor:
    """The first `rank` right singular vectors of the gradients of `model`'s logits in its inputs.

    They are taken on that many `rows` of `x`, which the `seed` draws. Logits are centred over
    classes first, since their common part changes no prediction. For a model that autograd cannot
    follow, such as a forest, differences over one standard deviation stand in for gradients.

    >>> x = np.random.default_rng(0).normal(size=(50, 2))
    >>> gradient_svd(lambda rows: 3 * rows[:, 0] + 4 * rows[:, 1], x, 1).abs().numpy().round(3)
    array([[0.6],
           [0.8]])
    """
    with on_rows(model, x) as (function, matrix):
        sample = torch.randperm(len(matrix), generator=generator(seed, "gradient rows"))[:rows]
        inputs = take(matrix, sample).detach()
        if type(model) is Network and rank <= len(model.weight) <= min(inputs.shape):
            # The gradients are G·W, and the small R of G = QR stands in for the tall G.
            factor = inputs.new_zeros(0, len(model.weight))
            for block in _gradients(model.last_layer, model.first_layer(inputs).detach()):
                factor = torch.linalg.qr(torch.cat([factor, block]), mode="r").R
            product = factor @ model.seen_weight().detach()
            return torch.linalg.svd(product, full_matrices=False).Vh[:rank].mT
        with torch.no_grad():
            count = logits_of(function, inputs[:2]).shape[1]
        derivatives = _gradients if is_differentiable(function, inputs[:2]) else _differences
        shape = (count * len(inputs), inputs.shape[1])
        return _right_singular_vectors(derivatives(function, inputs), shape, rank)


def principal_components(model: Any, x: Any, rank: int, *, seed: int = 0) -> Tensor:
    """A control that ignores `model` and `seed`: the `rank` directions where `x` varies most."""
    with on_rows(model, x) as (_, matrix):
        centre = mean_row(matrix)
        blocks = (rows - centre for rows in chunks(matrix))
        return _right_singular_vectors(blocks, matrix.shape, rank)


def random_directions(model: Any, x: Any, rank: int, *, seed: int = 0) -> Tensor:
    """A control that ignores the `model`: `rank` directions of `x`'s space, drawn by the `seed`."""
    stream = generator(seed, "random directions")
    with on_rows(model, x) as (_, matrix):
        draws = [torch.randn(matrix.shape[1], generator=stream) for _ in range(rank)]
        return torch.linalg.qr(torch.stack(draws, 1).to(matrix.device, matrix.dtype)).Q


def _centred(model: Model, inputs: Tensor) -> Tensor:
    logits = logits_of(model, inputs)
    return logits - logits.mean(1, keepdim=True) if logits.shape[1] > 1 else logits


@torch.enable_grad()
def _gradients(model: Model, inputs: Tensor) -> Iterator[Tensor]:
    """Blocks of the gradients of each centred logit."""
    for rows in inputs.split(max(2, _NUMBERS_AT_ONCE // inputs.shape[1])):
        for total in _centred(model, rows.requires_grad_()).sum(0):
            yield torch.autograd.grad(total, rows, retain_graph=True)[0]


@torch.no_grad()
def _differences(model: Model, inputs: Tensor) -> Iterator[Tensor]:
    steps, columns = inputs.std(0), []
    for index, step in enumerate(torch.where(steps > 0, steps, 1)):
        shift = torch.zeros_like(steps)
        shift[index] = step / 2
        columns.append((_centred(model, inputs + shift) - _centred(model, inputs - shift)) / step)
    yield from torch.stack(columns, -1).unbind(1)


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
