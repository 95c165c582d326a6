"""SGD on a stack of networks, with the gradients written out and every large buffer reused.

Autograd spends as long on allocations and bookkeeping as these networks do on their products.
"""

import torch
from torch import Tensor

from biaslab.models.network import Network


class Backprop:
    """Trains `network` in place. Logits and their slopes are s × c × n, with the rows last."""

    def __init__(self, network: Network) -> None:
        parameters = list(network.parameters())
        # One flat tensor holds them all, so that an update is two operations.
        self._flat = torch.cat([parameter.detach().flatten() for parameter in parameters])
        self._velocity = torch.zeros_like(self._flat)
        sizes = [parameter.numel() for parameter in parameters]
        values, self._velocities = (
            [part.view_as(like) for part, like in zip(flat.split(sizes), parameters, strict=True)]
            for flat in (self._flat, self._velocity)
        )
        for parameter, value in zip(parameters, values, strict=True):
            parameter.data = value
        self._weight, self._bias = values[0], values[1].unsqueeze(-1)
        self._readout = None if network.readout is None else values[2]
        self._scale = network.scale[:, None, None]
        self._centre = None if network.centre is None else network.centre.unsqueeze(-2)
        self._removed = None if network.removed is None else network.removed.mT.contiguous()
        self._x, self._hidden, self._hidden_slopes = (self._flat.new_empty(0) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        """`x` is s × n × d, and is overwritten."""
        if self._centre is not None:
            x -= self._centre
        if self._removed is not None:
            x.baddbmm_((self._removed @ x.mT).mT, self._removed, alpha=-1)
        self._x = x
        torch.baddbmm(self._bias, self._weight, x.mT, out=self._hidden)
        if self._readout is None:
            return self._hidden
        return torch.bmm(self._readout, self._hidden.relu_()).mul_(self._scale)

    def backward(self, slopes: Tensor, momentum: float) -> None:
        """velocity ← momentum·velocity + gradient, given the loss's slopes in the last logits."""
        weight, bias, *readout = self._velocities
        if self._readout is not None:
            slopes = slopes * self._scale
            readout[0].baddbmm_(slopes, self._hidden.mT, beta=momentum)
            slopes = self._through_relu(slopes, self._readout)
        weight.baddbmm_(slopes, self._x, beta=momentum)
        torch.add(slopes.sum(-1), bias, alpha=momentum, out=bias)

    def _through_relu(self, slopes: Tensor, readout: Tensor) -> Tensor:
        """The slopes in W z + b, written over the hidden layer."""
        hidden, where_active = self._hidden, torch.ops.aten.threshold_backward.grad_input
        if slopes.shape[1] == 1:  # An outer product needs no buffer of its own.
            return where_active(slopes.expand_as(hidden), hidden, 0, grad_input=hidden).mul_(
                readout.mT
            )
        torch.bmm(readout.mT, slopes, out=self._hidden_slopes)
        return where_active(self._hidden_slopes, hidden, 0, grad_input=hidden)

    def move(self, learning_rate: float, weight_decay: float) -> None:
        """The rest of torch.optim.SGD's step."""
        if weight_decay:
            self._velocity.add_(self._flat, alpha=weight_decay)
        self._flat.sub_(self._velocity, alpha=learning_rate)
