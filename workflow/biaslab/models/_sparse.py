"""On a CPU, skip the zeros of inputs that training sees again and again."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.weak import WeakTensorKeyDictionary

_DENSEST, _FEWEST_NUMBERS = 0.25, 100_000
# A gradient is summed over this many rows at a time, which stay in the processor's cache.
_BAG_ROWS = 1024
# From an input to itself and its transpose as bags.
_PACKED = WeakTensorKeyDictionary()


class InputLayer(nn.Linear):
    """A linear layer that takes the quicker way for what `pack_if_sparse` has packed."""

    def forward(self, input: Tensor) -> Tensor:
        packed = _PACKED.get(input)
        if packed is None or self.weight.dtype != input.dtype or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        if input.shape[1] != self.in_features or self.bias is None:
            return super().forward(input)
        return _Product.apply(self.weight.T, *packed).add_(self.bias)


def pack_if_sparse(model: nn.Module, x: Any) -> None:
    """Promise that `x` will not change, so that the model's InputLayer may skip its zeros."""
    suits = isinstance(x, Tensor) and x.ndim == 2 and x.is_cpu and not x.requires_grad
    if not suits or x.dtype not in (torch.float32, torch.float64) or x in _PACKED:
        return
    if x.numel() >= _FEWEST_NUMBERS and any(isinstance(m, InputLayer) for m in model.modules()):
        places = np.flatnonzero(x.numpy())
        if len(places) <= _DENSEST * x.numel():
            _PACKED[x] = _as_bags(x.numpy(), places)


class _Bags(NamedTuple):
    """A matrix's nonzero entries. Bag b adds to row b mod `rows` of a product."""

    rows: int
    columns: Tensor
    starts: Tensor
    values: Tensor

    def times(self, dense: Tensor) -> Tensor:
        bags = nn.functional.embedding_bag(
            self.columns,
            dense.contiguous(),
            self.starts,
            mode="sum",
            per_sample_weights=self.values,
        )
        return bags if len(bags) == self.rows else bags.unflatten(0, (-1, self.rows)).sum(0)


def _as_bags(x: np.ndarray, places: np.ndarray) -> tuple[_Bags, _Bags]:
    (count, width), values = x.shape, x.take(places)
    rows, columns = np.divmod(places, width)
    bags, total = rows // _BAG_ROWS * width + columns, -(-count // _BAG_ROWS) * width
    # numpy sorts short integers by their digits, which is far quicker.
    order = bags.astype(np.min_scalar_type(total)).argsort(kind="stable")
    matrix = (columns, rows.searchsorted(np.arange(count)), values)
    transposed = (rows[order], bags[order].searchsorted(np.arange(total)), values[order])
    return (
        _Bags(count, *map(torch.from_numpy, matrix)),
        _Bags(width, *map(torch.from_numpy, transposed)),
    )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: _Bags, transposed: _Bags) -> Tensor:
        ctx.backwards = (transposed, matrix)
        return matrix.times(dense.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradient, *ctx.backwards), None, None
