"""The shapes of the functions that find P."""

from typing import Any, Protocol

from torch import Tensor


class Finder(Protocol):
    def __call__(self, model: Any, x: Tensor, rank: int, *, seed: int = ...) -> Tensor: ...


class Refiner(Protocol):
    def __call__(
        self, model: Any, x: Tensor, basis: Tensor, *, y: Tensor, seed: int = ...
    ) -> Tensor: ...
