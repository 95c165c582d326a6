"""The network with one hidden layer, alone or as a stack that trains as one."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from biaslab.models._projection import remove
from biaslab.models._random import generator

__all__ = ["Network"]

Regime = Literal["rich", "lazy", "linear"]


class Network(nn.Module):
    """f(x) = scale · A relu(W z + b), where z = P⊥(x − centre).

    Without a readout A it is the linear model W z + b. `removed` is an orthonormal basis of the
    directions that the network never sees. In a stack, every tensor has one more leading axis.
    """

    scale: Tensor
    centre: Tensor | None
    removed: Tensor | None

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor,
        scale: Tensor,
        readout: Tensor | None = None,
        centre: Tensor | None = None,
        removed: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(bias)
        self.readout = None if readout is None else nn.Parameter(readout)
        self.register_buffer("scale", scale)
        self.register_buffer("centre", centre)
        self.register_buffer("removed", removed)

    def forward(self, x: Tensor) -> Tensor:
        return self.last_layer(self.first_layer(x))

    def first_layer(self, x: Tensor) -> Tensor:
        """W z + b."""
        if self.centre is not None:
            x = x - self.centre.unsqueeze(-2)
        # With the rows last, thin products run several times faster on the CPU.
        return (self.seen_weight() @ x.mT).add_(self.bias.unsqueeze(-1)).mT

    def last_layer(self, hidden: Tensor) -> Tensor:
        if self.readout is None:
            return hidden
        return ((self.scale[..., None, None] * self.readout) @ hidden.mT.relu()).mT

    def seen_weight(self) -> Tensor:
        """W P⊥."""
        return self.weight if self.removed is None else remove(self.weight, self.removed)

    @classmethod
    def initial(
        cls, regime: Regime, *, inputs: int, width: int, outputs: int, seed: int, member: int = 0
    ) -> "Network":
        """A network before training. Members of one ensemble share a seed and start apart.

        rich: (w, b) uniform on the unit sphere, A = ±1, scale 1/width.
        lazy: w ~ N(0, 1/inputs), b = 0, A ~ N(0, 1/width), scale 1. These are variances.
        linear: all zero.
        """
        stream = generator(seed, f"initialise member {member}")
        if regime == "rich":
            units = torch.randn(width, inputs + 1, generator=stream)
            units /= units.norm(dim=1, keepdim=True)
            signs = 2.0 * torch.randint(2, (outputs, width), generator=stream) - 1
            return cls(units[:, :-1].clone(), units[:, -1].clone(), torch.tensor(1 / width), signs)
        if regime == "lazy":
            weight = torch.randn(width, inputs, generator=stream) / math.sqrt(inputs)
            readout = torch.randn(outputs, width, generator=stream) / math.sqrt(width)
            return cls(weight, torch.zeros(width), torch.tensor(1.0), readout)
        if regime == "linear":
            return cls(torch.zeros(outputs, inputs), torch.zeros(outputs), torch.tensor(1.0))
        raise ValueError(f"The regime is rich, lazy or linear, not {regime!r}.")

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Network":
        """The inverse of `state_dict`. The network owns copies of the tensors."""
        return cls(**{name: tensor.detach().clone() for name, tensor in tensors.items()})

    @classmethod
    def stack(cls, networks: Sequence["Network"]) -> "Network":
        """One module that maps s × n × d inputs through s networks of the same shape."""
        states = [network.state_dict() for network in networks]
        return cls(**{name: torch.stack([state[name] for state in states]) for name in states[0]})

    def unstack(self) -> list["Network"]:
        state = self.state_dict()
        return [
            self.from_tensors({name: tensor[index] for name, tensor in state.items()})
            for index in range(len(self.weight))
        ]
