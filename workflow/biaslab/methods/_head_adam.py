"""Adam on a sweep's closed-form gradients. On a CPU, torch would spend most of a step on calls."""

from collections.abc import Iterator, Sequence

import numpy as np

from biaslab.methods._head_gradients import PENALTY_GRADIENTS, Array, Design, Point
from biaslab.methods.objectives import Objective
from biaslab.methods.schedule import Schedule

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8


def adam_steps(
    design: Design, start: Array, kinds: Sequence[Sequence[Objective]], schedule: Schedule
) -> Iterator[Array]:
    """The heads × parameters after each step. The objectives of a kind differ only in strength."""
    ends = np.cumsum([len(kind) for kind in kinds])
    parts = [_Kind(kind, design, schedule.l2) for kind in kinds]
    weights = np.tile(start, (ends[-1], 1))
    first, second = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(schedule.steps):
        # exp may overflow on the way to p = 0, and a head that diverges is reported by its caller.
        with np.errstate(all="ignore"):
            point = Point.at(design, weights)
            own = (point.of(slice(end - len(k), end)) for k, end in zip(kinds, ends, strict=True))
            gradient = np.vstack([part(at, step) for part, at in zip(parts, own, strict=True)])
            first += (1 - _BETA_1) * (gradient - first)
            second += (1 - _BETA_2) * (gradient**2 - second)
            spread = np.sqrt(second / (1 - _BETA_2 ** (step + 1))) + _EPSILON
            weights = (
                weights - schedule.learning_rate / (1 - _BETA_1 ** (step + 1)) * first / spread
            )
        yield weights


class _Kind:
    """Gives the gradient of `Objective`'s loss."""

    def __init__(self, objectives: Sequence[Objective], design: Design, l2: float) -> None:
        self._first, self._l2 = objectives[0], l2
        self._strengths = np.array([[each.strength] for each in objectives], design.x.dtype)
        self._log_weights = np.zeros((len(design.spans), len(objectives), 1), design.x.dtype)
        self._shares = design.counts / design.counts.sum()

    def __call__(self, at: Point, step: int) -> Array:
        name, decay = self._first.name, 2 * self._l2 * at.weights
        if name == "erm":
            return (self._shares * at.slopes).sum(0) + decay
        if name == "group_dro":
            self._log_weights += self._strengths * at.risks
            self._log_weights -= np.logaddexp.reduce(self._log_weights)
            return (np.exp(self._log_weights) * at.slopes).sum(0) + decay
        rest, penalty = at.slopes.sum(0) + decay, PENALTY_GRADIENTS[name](at)
        if step < self._first.anneal_steps:
            return rest + penalty
        return (rest + self._strengths * penalty) / np.maximum(self._strengths, 1)
