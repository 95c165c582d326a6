"""Adaptive Runge-Kutta steps of a batch of ODEs, with scipy's DOP853 coefficients.

Each run has its own step size, and masks accept or reject its steps, so none waits for the host.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.integrate import DOP853
from torch import Tensor


class AdaptiveSteps:
    """`field` maps runs × n states to their derivatives. Steps land on each of `times`.

    The first `reached[run]` entries of `kept[run]` are the states at those times.
    """

    def __init__(
        self,
        field: Callable[[Tensor], Tensor],
        start: Tensor,
        times: np.ndarray,
        rtol: float,
        atol: float,
    ) -> None:
        self._field, self._rtol, self._atol = field, rtol, atol
        stages = [row[:index] for index, row in enumerate(DOP853.A)][1:]
        *self._stages, self._estimators, self._times = (
            start.new_tensor(each)
            for each in (*stages, DOP853.B, np.array([DOP853.E5, DOP853.E3]), times)
        )
        self._runs = torch.arange(len(start), device=start.device)
        self._state, self._derivative, self._time = start, field(start), start.new_zeros(len(start))
        self._size = 0.01 * (start.abs().amax(1) + atol) / self._derivative.abs().amax(1)
        self.reached = torch.ones_like(self._runs)
        # The spare place takes the writes of runs that have ended.
        self.kept = start[:, None].repeat(1, len(times) + 1, 1)

    @property
    def stalled(self) -> Tensor:
        """Whether a run's step has become too small to move its clock."""
        return ~(self._time + self._size > self._time)

    def take(self) -> int:
        """Try one step for each run. Returns how often that evaluated the field."""
        last = len(self._times) - 1
        goal = self._times[self.reached.clamp(max=last)]
        is_last = self._size >= goal - self._time
        size = torch.where(is_last, goal - self._time, self._size)
        state, derivative, error = self._attempt(size[:, None])
        accepted = (error <= 1) & (self.reached <= last)
        arrived = accepted & is_last
        self._state = torch.where(accepted[:, None], state, self._state)
        self._derivative = torch.where(accepted[:, None], derivative, self._derivative)
        self._time = torch.where(arrived, goal, self._time + accepted * size)
        proposed = size * (0.9 * error ** (-1 / 8)).clamp(0.2, 10)
        # A step that a kept time cut short says nothing against the longer one.
        self._size = torch.where(arrived, proposed.maximum(self._size), proposed)
        self.kept[self._runs, self.reached] = self._state
        self.reached = self.reached + arrived
        return len(self._stages)

    def _attempt(self, size: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next state, its derivative, and the error as a share of what is allowed."""
        derivatives = self._derivative.new_empty(len(self._stages) + 1, *self._derivative.shape)
        derivatives[0] = self._derivative
        for stage, weights in enumerate(self._stages, 1):
            move = (weights @ derivatives[:stage].flatten(1)).view_as(self._state)
            state = self._state.addcmul(size, move)
            derivatives[stage] = self._field(state)
        allowed = self._atol + self._rtol * self._state.abs().maximum(state.abs())
        fifth, third = (
            (torch.tensordot(self._estimators, derivatives, 1) * size / allowed).abs().amax(2)
        )
        error = fifth.square() / fifth.hypot(third / 10).clamp(min=1e-300)
        finite = error.isfinite() & state.isfinite().all(1)
        return state, derivatives[-1], torch.where(finite, error, torch.inf)
