"""How many directions a matrix really uses."""

from typing import Any

import torch

from biaslab.models._any_model import as_floats

__all__ = ["effective_rank"]


def effective_rank(matrix: Any) -> float:
    """exp(entropy of σᵢ² / Σσⱼ²) of `matrix`, as in Morwani et al. A zero matrix has rank 0.

    The singular values are squared, unlike in Roy and Vetterli's effective rank.

    >>> round(effective_rank(torch.eye(3)), 6)
    3.0
    """
    values = as_floats(matrix, "matrix").double()
    if values.ndim != 2:
        raise ValueError(f"matrix must have two axes, not shape {tuple(values.shape)}.")
    if not values.any():
        return 0.0
    energy = torch.linalg.svdvals(values / values.abs().max()).square()
    return float(torch.special.entr(energy / energy.sum()).sum().exp())
