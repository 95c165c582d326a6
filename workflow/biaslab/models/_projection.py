"""Apply P = QQᵀ and P⊥ = I − P without building a d × d matrix."""

from torch import Tensor


def coordinates(x: Tensor, basis: Tensor) -> Tensor:
    """x @ basis, in the order that is fastest on the CPU."""
    return (basis.mT.contiguous() @ x.mT).mT


def project(x: Tensor, basis: Tensor) -> Tensor:
    return coordinates(x, basis) @ basis.mT


def remove(x: Tensor, basis: Tensor) -> Tensor:
    return (coordinates(x, basis) @ -basis.mT).add_(x)
