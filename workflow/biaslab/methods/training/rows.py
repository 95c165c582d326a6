"""Labelled rows, with whatever else is known about each."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

__all__ = ["LabelledRows", "NotApplicable"]


class NotApplicable(ValueError):
    """A method cannot run on these rows. The message says what they lack."""


@dataclass(frozen=True, init=False)
class LabelledRows:
    """Inputs `x`, and class numbers `y` from 0.

    `x` is a tensor, an array (a memory-mapped one too), or an object with `__len__` and
    `batch(index, seed=None)`, which gives a tensor of those rows, augmented if there is a seed.

    The OOD objectives compare each row's `environment`. A group is a class and a value of
    `attribute`. Rows with equal `ids` are related, and stay together when rows are split. All
    three are whole numbers from 0.
    """

    x: Any
    y: Tensor
    environment: Tensor | None
    attribute: Tensor | None
    ids: Tensor | None

    def __init__(
        self, x: Any, y: Any, environment: Any = None, attribute: Any = None, ids: Any = None
    ) -> None:
        if not len(x):
            raise ValueError("x has no rows.")
        object.__setattr__(self, "x", x)
        for field, values in zip(fields(self)[1:], (y, environment, attribute, ids), strict=True):
            missing = values is None and field.name != "y"
            object.__setattr__(self, field.name, None if missing else _codes(values, field.name, x))

    def __len__(self) -> int:
        return len(self.y)

    @property
    def groups(self) -> Tensor:
        """A number for each pair of class and attribute."""
        if self.attribute is None:
            raise NotApplicable("These rows have no attribute, so they have no groups.")
        return self.y * (int(self.attribute.max()) + 1) + self.attribute

    def with_x(self, x: Any) -> "LabelledRows":
        return replace(self, x=x)


def _codes(values: Any, name: str, x: Any) -> Tensor:
    """On the CPU, where batches are drawn."""
    array = np.asarray(values.cpu() if isinstance(values, Tensor) else values)
    if array.shape != (len(x),):
        raise ValueError(f"{name} must have one entry per row ({len(x)}), not shape {array.shape}.")
    if array.dtype.kind not in "biuf" or not ((array >= 0) & (array % 1 == 0)).all():
        raise ValueError(f"{name} must hold whole numbers from 0. pandas.factorize makes them.")
    return torch.from_numpy(array.astype(np.int64))
