"""Apply P = QQᵀ and P⊥ = I − P without building a d × d matrix."""

from torch import Tensor, nn

__all__ = ["Projection"]


class Projection(nn.Module):
    """P⊥(x − `centre`), for inputs of any shape. Either part may be None.

    `removed` is an orthonormal basis (d × k) of the directions that later layers never see.
    """

    centre: Tensor | None
    removed: Tensor | None

    def __init__(self, centre: Tensor | None = None, removed: Tensor | None = None) -> None:
        super().__init__()
        self.register_buffer("centre", centre)
        self.register_buffer("removed", removed)

    def forward(self, x: Tensor) -> Tensor:
        x = x if self.centre is None else x - self.centre
        return x if self.removed is None else remove(x.flatten(1), self.removed).reshape(x.shape)


def coordinates(x: Tensor, basis: Tensor) -> Tensor:
    """x @ basis, in the order that is fastest on the CPU."""
    return (basis.mT.contiguous() @ x.mT).mT


def project(x: Tensor, basis: Tensor) -> Tensor:
    return coordinates(x, basis) @ basis.mT


def remove(x: Tensor, basis: Tensor) -> Tensor:
    return (coordinates(x, basis) @ -basis.mT).add_(x)
