"""The two-layer CNN of the two-bit theory."""

from typing import Literal

import torch
from torch import Tensor, nn

from biaslab._numeric import require_choice, require_counts, require_from_zero
from biaslab.models._random import generator

__all__ = ["TwoPatchCNN"]


class TwoPatchCNN(nn.Module):
    """f = F₊ − F₋, where F_j = (1/m) Σ_r Σ_patches ψ(w_jr · patch), in float64.

    dimension, width, activation: d, m and ψ. The `filters` are 2 × m × d.
    scale, seed: they start from N(0, scale²).
    start: adds that much of the invariant and the spurious bit, the first two coordinates.
    """

    def __init__(
        self,
        dimension: int = 2,
        *,
        width: int = 4,
        activation: Literal["linear", "relu"] = "linear",
        scale: float = 0.0,
        start: tuple[float, float] = (0.0, 0.0),
        seed: int = 0,
    ) -> None:
        super().__init__()
        require_counts(width=width, dimension=dimension)
        require_from_zero(scale=scale)
        require_choice("activation", activation, ("linear", "relu"))
        if dimension < 2:
            raise ValueError("dimension must be at least 2, for the two bits.")
        stream = generator(seed, "filters")
        filters = scale * torch.randn(2, width, dimension, generator=stream, dtype=torch.float64)
        # A ReLU passes only one of a pair of opposite filters, so each must be twice as long.
        shift = torch.tensor(start, dtype=torch.float64) / (2 if activation == "linear" else 1)
        filters[0, :, :2] += shift
        filters[1, :, :2] -= shift
        self.filters, self.activation = nn.Parameter(filters), activation

    def forward(self, x: Tensor) -> Tensor:
        """From n × patches × d to n outputs."""
        return two_patch_output(self.filters, x, self.activation)


def two_patch_output(filters: Tensor, x: Tensor, activation: str) -> Tensor:
    responses = torch.einsum("...jrd,npd->...jrnp", filters, x)
    by_class = (responses.relu() if activation == "relu" else responses).sum(-1).mean(-2)
    return by_class[..., 0, :] - by_class[..., 1, :]


def bit_strengths(filters: Tensor, activation: str) -> Tensor:
    """(γ_inv, γ_spu): the output's derivative in each bit, averaged over the four sign patterns."""
    signs = filters.new_tensor([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    return two_patch_output(filters[..., :2], signs[:, None], activation) @ signs / 4
