"""Apply P = QQᵀ and P⊥ = I − P without building a d × d matrix."""

from torch import Tensor


def project(x: Tensor, basis: Tensor) -> Tensor:
    return (x @ basis) @ basis.mT


def remove(x: Tensor, basis: Tensor) -> Tensor:
    return ((x @ basis) @ -basis.mT).add_(x)


def mix(x1: Tensor, x2: Tensor, basis: Tensor) -> Tensor:
    """P x1 + P⊥ x2."""
    return project(x1 - x2, basis).add_(x2)
