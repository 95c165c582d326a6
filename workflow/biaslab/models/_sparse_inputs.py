"""A first layer that skips the zeros of a batch which training sees again and again."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakTensorKeyDictionary

_DENSEST, _FEWEST_NUMBERS = 0.15, 100_000
# The gradient is summed over this many rows at a time, which stay in the processor's cache.
_BLOCK = 1024


class _Packed(NamedTuple):
    """A matrix's nonzero entries. Bag b adds to row b mod `rows` of a product."""

    columns: Tensor
    starts: Tensor
    values: Tensor
    rows: int

    def times(self, dense: Tensor) -> Tensor:
        bags = nn.functional.embedding_bag(
            self.columns,
            dense.contiguous(),
            self.starts,
            mode="sum",
            per_sample_weights=self.values,
        )
        return bags if len(bags) == self.rows else bags.unflatten(0, (-1, self.rows)).sum(0)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: _Packed, transposed: _Packed) -> Tensor:
        ctx.backwards = (transposed, matrix)
        return matrix.times(dense.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradient, *ctx.backwards), None, None


_PACKED = WeakTensorKeyDictionary()


class InputLayer(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if input not in _PACKED:
            return super().forward(input)
        return _Product.apply(self.weight.T, *_PACKED[input]).add_(self.bias)


def pack_if_sparse(model: nn.Module, x: Tensor) -> None:
    """Promise that `x` will not change, so that the model's InputLayers may skip its zeros."""
    suits = x.ndim == 2 and x.device.type == "cpu" and not x.requires_grad
    if not suits or x.numel() < _FEWEST_NUMBERS or x in _PACKED:
        return
    if not any(isinstance(part, InputLayer) for part in model.modules()):
        return
    nonzero = x.numpy() != 0
    if nonzero.mean() > _DENSEST:
        return
    (count, width), places = x.shape, torch.from_numpy(nonzero.ravel().nonzero()[0])
    rows, columns, values = places // width, places % width, x.flatten()[places]
    bags = rows // _BLOCK * width + columns
    order = bags.argsort(stable=True)
    _PACKED[x] = (
        _Packed(columns, _starts(rows, count), values, count),
        _Packed(rows[order], _starts(bags, -(-count // _BLOCK) * width), values[order], width),
    )


def _starts(bags: Tensor, count: int) -> Tensor:
    sizes = bags.bincount(minlength=count)
    return sizes.cumsum(0) - sizes
