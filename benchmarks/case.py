"""What a benchmark consists of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


class Disagreement(Exception):
    pass


@dataclass(frozen=True)
class Side:
    """`run` takes a number of steps, with its set-up and random draws, and gives its result."""

    run: Callable[[int], np.ndarray]
    steps: int


@dataclass(frozen=True)
class Case:
    """`check` raises Disagreement unless both sides compute the same thing."""

    name: str
    ours: Side
    baseline: Side
    check: Callable[[], None]
    target: int
    rounds: int = 7


def require_same(ours: np.ndarray, baseline: np.ndarray) -> None:
    if not (gap := abs(ours - baseline).max()) < 1e-10:
        raise Disagreement(f"Their results differ by {gap:.2g}.")
