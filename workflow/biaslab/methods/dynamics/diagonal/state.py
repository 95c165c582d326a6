"""What both back ends of the diagonal network carry from step to step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from biaslab._numeric import Array
from biaslab.data.synthetic.diagonal import DiagonalProblem
from biaslab.methods.dynamics.batching import stack
from biaslab.methods.dynamics.stepping import RunStates

ESCAPE_LEVEL = 1e-3


class UpdateRule(NamedTuple):
    """p ← momentum·p − learning_rate·∇L(w + look_ahead·p), then w ← w + p.

    A run has converged once its loss has met its target on `patience` steps in a row.
    """

    learning_rate: float
    momentum: float
    look_ahead: float
    patience: int


class State(NamedTuple):
    """One entry per run.

    lowest: the smallest value that each coordinate's u or v has had.
    counters: the steps taken, those in a row that met the target, and the escape step or −1.
    """

    weights: Array
    velocity: Array
    gradient_squares: Array
    lowest: Array
    counters: Array
    status: Array

    @classmethod
    def at_rest(cls, problems: Sequence[DiagonalProblem]) -> "State":
        start = stack(problems, "start")
        escaped = [abs(each.predictor(each.start)).max() > ESCAPE_LEVEL for each in problems]
        counters = np.array([(0, 0, 0 if already else -1) for already in escaped], np.int64)
        sums, status = np.zeros(start[:, 0].shape), np.zeros(len(start), np.int64)
        return cls(start, np.zeros_like(start), sums, start.min(1), counters, status)

    @property
    def progress(self) -> RunStates:
        return RunStates(self.weights, self.counters[:, 0], self.status)
