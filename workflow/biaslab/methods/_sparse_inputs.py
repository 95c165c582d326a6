"""On a CPU, skip the zeros of a batch that training sees again and again."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from biaslab.methods import _layer_kernel as kernel
from biaslab.methods.kernels.wide_lanes import LANES
from biaslab.models._relu_layers import FAST_PATHS, ReluLayers

_DENSEST, _FEWEST_NUMBERS = 0.25, 100_000
# A gradient is summed over this many rows at a time, which stay in the processor's cache.
_BAG_ROWS = 1024
# Beyond this width, torch's matrix products beat the kernels.
_WIDEST = 2 * LANES


def pack_if_sparse(model: nn.Module, x: Any) -> None:
    """Promise that `x` will not change, so that the model's ReluLayers may skip its zeros."""
    suits = isinstance(x, Tensor) and x.ndim == 2 and x.is_cpu and not x.requires_grad
    if not suits or x.dtype not in (torch.float32, torch.float64) or x in FAST_PATHS:
        return
    if x.numel() >= _FEWEST_NUMBERS and any(isinstance(m, ReluLayers) for m in model.modules()):
        nonzero = x.numpy() != 0
        if np.count_nonzero(nonzero) <= _DENSEST * x.numel():
            FAST_PATHS[x] = _SparseInputs(x.numpy(), np.flatnonzero(nonzero))


class _SparseInputs:
    def __init__(self, x: np.ndarray, places: np.ndarray) -> None:
        (self.count, self.width), self._dtype = x.shape, torch.from_numpy(x).dtype
        self._rows = places // self.width
        self._columns, self._values = places - self._rows * self.width, x.take(places)
        self._starts = self._rows.searchsorted(np.arange(self.count + 1))
        self.arrays = (self._starts.view(np.uint64), self._columns.astype(np.int32), self._values)

    def __call__(self, layers: ReluLayers) -> Tensor | None:
        parameters = self._parameters_if_plain(layers)
        if not parameters or torch.is_autocast_enabled("cpu"):
            return None
        widths = [weight.shape[0] for weight in parameters[::2]]
        if self._dtype == torch.float32 and all(w % LANES == 0 and w <= _WIDEST for w in widths):
            return _CompiledLayers.apply(self, *parameters)[-1]
        output = _Product.apply(parameters[0].T, *self.bags).add_(parameters[1])
        for layer in list(layers)[1:]:
            output = layer(output)
        return output

    def _parameters_if_plain(self, layers: ReluLayers) -> list[Tensor]:
        """Each weight and bias, unless a layer was changed or is watched. Kernels check nothing."""
        parameters: list[Tensor] = []
        inputs = self.width
        for index, layer in enumerate(layers):
            if layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks:
                return []
            if type(layer) is not (nn.ReLU if index % 2 else nn.Linear) or len(layers) % 2:
                return []
            if isinstance(layer, nn.Linear):
                weight, bias = layer.weight, layer.bias
                if bias is None or (weight.dtype, weight.is_cpu) != (self._dtype, True):
                    return []
                if weight.shape != (*bias.shape, inputs):
                    return []
                parameters, inputs = [*parameters, weight, bias], weight.shape[0]
        return parameters

    @cached_property
    def bags(self) -> tuple["_Bags", "_Bags"]:
        """The matrix and its transpose."""
        bags = self._rows // _BAG_ROWS * self.width + self._columns
        total = -(-self.count // _BAG_ROWS) * self.width
        # numpy sorts short integers by their digits, which is far quicker.
        order = bags.astype(np.min_scalar_type(total)).argsort(kind="stable")
        matrix = (self._columns, self._starts[:-1], self._values)
        starts = bags[order].searchsorted(np.arange(total))
        transposed = (self._rows[order], starts, self._values[order])
        return (
            _Bags(self.count, *map(torch.from_numpy, matrix)),
            _Bags(self.width, *map(torch.from_numpy, transposed)),
        )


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


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: _Bags, transposed: _Bags) -> Tensor:
        ctx.backwards = (transposed, matrix)
        return matrix.times(dense.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradient, *ctx.backwards), None, None


class _CompiledLayers(torch.autograd.Function):
    """Gives every layer's output, as a second derivative flows through them all."""

    @staticmethod
    def forward(ctx: Any, x: _SparseInputs, *parameters: Tensor) -> tuple[Tensor, ...]:
        arrays = [np.ascontiguousarray(each.numpy(force=True)) for each in parameters]
        outputs: list[np.ndarray] = []
        for weight, bias in zip(arrays[::2], arrays[1::2], strict=True):
            outputs.append(np.empty((x.count, len(weight)), np.float32))
            if len(outputs) == 1:
                kernel.sparse_forward(*x.arrays, weight, bias[None], outputs[0])
            else:
                kernel.dense_forward(outputs[-2], weight, bias[None], outputs[-1])
        tensors = tuple(map(torch.from_numpy, outputs))
        ctx.x, ctx.weights, ctx.outputs = x, arrays[::2], outputs
        ctx.save_for_backward(*parameters[::2], *tensors)
        ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *by_outputs: Tensor | None) -> tuple[Tensor | None, ...]:
        saved, depth = ctx.saved_tensors, len(by_outputs)
        last = torch.zeros_like(saved[-1]) if by_outputs[-1] is None else by_outputs[-1]
        if torch.is_grad_enabled():
            return None, *_differentiable(ctx.x, saved[:depth], saved[depth:], by_outputs, last)
        by_out = np.ascontiguousarray(last.numpy())
        gradients: list[np.ndarray] = []
        for index in reversed(range(depth)):
            weight, out = ctx.weights[index], ctx.outputs[index]
            by_weight, by_bias = np.empty_like(weight), np.zeros((1, len(weight)), np.float32)
            if index:
                x = ctx.outputs[index - 1]
                by_x = np.empty_like(x)
                kernel.dense_backward(x, weight, out, by_out, by_x, by_weight, by_bias)
                own = by_outputs[index - 1]
                by_out = by_x if own is None else np.add(by_x, own.numpy(), out=by_x)
            else:
                kernel.sparse_backward(*ctx.x.arrays, out, by_out, by_weight, by_bias)
            gradients[:0] = [by_weight, by_bias[0]]
        return None, *map(torch.from_numpy, gradients)


def _differentiable(
    x: _SparseInputs,
    weights: Sequence[Tensor],
    outputs: Sequence[Tensor],
    by_outputs: Sequence[Tensor | None],
    by_out: Tensor,
) -> list[Tensor]:
    """The same gradients from torch, for a penalty on them such as IGA's."""
    gradients: list[Tensor] = []
    for index in reversed(range(len(weights))):
        pulls = torch.ops.aten.threshold_backward(by_out, outputs[index].detach(), 0)
        if index:
            by_weight, own = pulls.T @ outputs[index - 1], by_outputs[index - 1]
            by_out = pulls @ weights[index] if own is None else own + pulls @ weights[index]
        else:
            by_weight = _Product.apply(pulls, *reversed(x.bags)).T
        gradients[:0] = [by_weight, pulls.sum(0)]
    return gradients
