"""Single-sample steps of a batch of two-layer networks, in torch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from biaslab.data.synthetic.two_layer import TwoLayerProblem
from biaslab.methods.dynamics.batching import stack
from biaslab.methods.dynamics.stepping import DIVERGED, RUNNING, RunStates
from biaslab.models._activations import ACTIVATIONS
from biaslab.models._upload import upload


class TorchTwoLayerSteps:
    def __init__(
        self, problems: Sequence[TwoLayerProblem], limits: np.ndarray, device: str
    ) -> None:
        self._x, self._y, self._second_layer = (
            torch.tensor(stack(problems, name), device=device)
            for name in ("x", "y", "second_layer")
        )
        self._activation = ACTIVATIONS[problems[0].activation]
        self._limits = torch.tensor(limits, device=device)
        start = RunStates.at(stack(problems, "start"))
        self._progress = RunStates(*(torch.tensor(part, device=device) for part in start))

    def __call__(
        self,
        draws: np.ndarray,
        sources: np.ndarray,
        learning_rate: float,
        noise: float,
        radius: float,
        weight_decay: float,
    ) -> RunStates:
        weights, taken, status = self._progress
        running = status == RUNNING
        drawn = upload(torch.from_numpy(draws[sources].T), weights.device)
        runs, rows = torch.arange(len(weights), device=weights.device), drawn // 2
        shifts = noise * (2 * (drawn % 2) - 1).double()
        for x, y, shift in zip(self._x[runs, rows], self._y[runs, rows], shifts, strict=True):
            z = (weights @ x[..., None])[..., 0]
            residual, gradients = self._residual_and_gradients(z, y)
            if radius > 0:
                length = gradients.norm(dim=-1)
                reach = torch.where(length > 0, radius * x.norm(dim=-1) / length, 0)
                reach = torch.where(residual >= 0, reach, -reach)
                residual, gradients = self._residual_and_gradients(
                    z + reach[:, None] * gradients, y
                )
            running = running & (residual.abs() <= self._limits)
            change = (learning_rate * (residual - shift))[:, None] * gradients
            moved = (1 - learning_rate * weight_decay) * weights - change[..., None] * x[:, None]
            weights = torch.where(running[:, None, None], moved, weights)
            taken = taken + running
        self._progress = RunStates(weights, taken, torch.where(running, RUNNING, DIVERGED))
        return self._progress

    def _residual_and_gradients(self, z: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        output = (self._second_layer * self._activation.value(z)).sum(-1)
        return output - y, self._second_layer * self._activation.first(z)
