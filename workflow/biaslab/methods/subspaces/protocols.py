"""The shapes of the functions that find P."""

from typing import Any, Protocol

from torch import Tensor

from biaslab.models._rows import Rows


class Finder(Protocol):
    def __call__(self, model: Any, x: Rows, rank: int, *, seed: int = ...) -> Tensor: ...


class Refiner(Protocol):
    def __call__(
        self, model: Any, x: Rows, basis: Tensor, *, y: Tensor, seed: int = ...
    ) -> Tensor: ...
