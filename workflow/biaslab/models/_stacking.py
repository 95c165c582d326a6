"""Run several alike modules as one, with batched products."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from biaslab.models._sparse import InputLayer
from biaslab.models.network import Readout
from biaslab.models.projection import Projection, remove

_LAYERS = (nn.Linear, InputLayer, Readout)
_KNOWN = (*_LAYERS, nn.Sequential, nn.ReLU, nn.Identity, Projection)


def is_stackable(module: nn.Module) -> bool:
    """Pruning and weight norm replace a weight by one that a hook computes."""
    return all(
        type(part) in _KNOWN and (type(part) not in _LAYERS or type(part.weight) is nn.Parameter)
        for part in module.modules()
    )


class Stack:
    """Each module's output on its own rows of the s × n × d inputs.

    Gradients reach the modules' own parameters, unless they are `merged`. They then go to the
    stack's `parameters`, of which the modules' are views, and a step costs a third as many calls.
    """

    def __init__(self, modules: Sequence[nn.Module], *, merged: bool = False) -> None:
        self.parameters: list[nn.Parameter] = []
        self._is_merged, self._views = merged, dict[Tensor, Tensor]()
        self._layers = self._compile(modules)

    def __call__(self, x: Tensor) -> Tensor:
        for layer in self._layers:
            x = layer(x)
        return x

    def release(self) -> None:
        """Give each module memory of its own again."""
        for parameter in self._views:
            parameter.data = parameter.data.clone()

    def _compile(self, modules: Sequence[Any]) -> list[Callable[[Tensor], Tensor]]:
        first = modules[0]

        def stacked(name: str) -> Callable[[], Tensor]:
            return self._stacked([getattr(module, name) for module in modules])

        if isinstance(first, nn.Sequential):
            return [each for parts in zip(*modules, strict=True) for each in self._compile(parts)]
        if isinstance(first, Projection):
            layers: list[Callable[[Tensor], Tensor]] = []
            if first.centre is not None:
                centre = stacked("centre")()[:, None]
                layers.append(lambda x: x - centre)
            if first.removed is not None:
                removed = stacked("removed")()
                layers.append(lambda x: remove(x, removed))
            return layers
        if not isinstance(first, _LAYERS):
            return [torch.relu] if isinstance(first, nn.ReLU) else []
        # With the rows last, thin products run several times faster on the CPU.
        weight = stacked("weight")
        if isinstance(first, Readout):
            scale = stacked("scale")()[:, None, None]
            return [lambda x: torch.bmm(weight() * scale, x.mT).mT]
        if first.bias is None:
            return [lambda x: torch.bmm(weight(), x.mT).mT]
        bias = stacked("bias")
        return [lambda x: torch.baddbmm(bias().unsqueeze(-1), weight(), x.mT).mT]

    def _stacked(self, tensors: list[Tensor]) -> Callable[[], Tensor]:
        if tensors[0].requires_grad and not self._is_merged:
            return lambda: torch.stack(tensors)
        if tensors[0] not in self._views:  # A layer may be used twice.
            whole = torch.stack([each.detach() for each in tensors])
            if not tensors[0].requires_grad:
                return lambda: whole
            self.parameters.append(nn.Parameter(whole))
            for tensor, view in zip(tensors, whole, strict=True):
                tensor.data, self._views[tensor] = view, self.parameters[-1]
        parameter = self._views[tensors[0]]
        return lambda: parameter
