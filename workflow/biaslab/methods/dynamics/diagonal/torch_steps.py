"""Momentum steps of a batch of diagonal linear networks, in torch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from biaslab.data.synthetic.diagonal import DiagonalProblem
from biaslab.methods.dynamics.batching import stack
from biaslab.methods.dynamics.diagonal.state import ESCAPE_LEVEL, State, UpdateRule
from biaslab.methods.dynamics.stepping import CONVERGED, DIVERGED, RUNNING
from biaslab.models._upload import upload


class TorchDiagonalSteps:
    """`bounds` has each run's target and limit for the loss."""

    def __init__(
        self, problems: Sequence[DiagonalProblem], rule: UpdateRule, bounds: np.ndarray, device: str
    ) -> None:
        self._x, self._y, self._bounds, self._signs = (
            torch.tensor(array, device=device)
            for array in (stack(problems, "x"), stack(problems, "y"), bounds, np.c_[[1.0, -1.0]])
        )
        self._rule = rule
        self.state = State(*(torch.tensor(part, device=device) for part in State.at_rest(problems)))

    def take(self, steps: int, batches: Sequence[np.ndarray] | None) -> None:
        if batches is None:
            for _ in range(steps):
                self._step(self._x, self._y)
            return
        runs = torch.arange(len(batches), device=self._x.device)[:, None]
        for rows in upload(torch.from_numpy(np.array(batches)), self._x.device).unbind(1):
            self._step(self._x[runs, rows], self._y[runs, rows])

    def _step(self, x: Tensor, y: Tensor) -> None:
        weights, velocity, gradient_squares, lowest, counters, status = self.state
        rule, (target, limit) = self._rule, self._bounds.T
        point = weights + rule.look_ahead * velocity
        residuals = (x @ self._predictor(point)[..., None])[..., 0] - y
        loss = residuals.square().mean(-1) / 2
        status = torch.where((status == RUNNING) & ~(loss <= limit), DIVERGED, status)
        running = status == RUNNING

        gradient = residuals[:, None] @ x / y.shape[1]
        velocity = (
            rule.momentum * velocity - 2 * rule.learning_rate * self._signs * gradient * point
        )
        velocity = torch.where(running[:, None, None], velocity, 0)
        weights = weights + velocity

        taken, calm, escape = counters.T
        taken, calm = taken + running, torch.where(loss <= target, calm + 1, 0)
        escaped = self._predictor(weights).abs().amax(-1) > ESCAPE_LEVEL
        self.state = State(
            weights,
            velocity,
            gradient_squares + torch.where(running[:, None], gradient[:, 0].square(), 0),
            torch.minimum(lowest, weights.amin(1)),
            torch.stack([taken, calm, torch.where((escape < 0) & escaped, taken, escape)], 1),
            torch.where(running & (calm >= rule.patience), CONVERGED, status),
        )

    def _predictor(self, weights: Tensor) -> Tensor:
        return (self._signs * weights.square()).sum(1)
