"""Heavy ball on a diagonal linear network with n = 40 and d = 100."""

import numpy as np
import torch

from benchmarks.case import Case, Side, require_same
from biaslab.data import diagonal_problem
from biaslab.methods import Descent, heavy_ball

# Slow enough that the timed run is still learning when it ends.
PROBLEM, LEARNING_RATE = diagonal_problem(), 1e-4


def ours(steps: int) -> np.ndarray:
    return heavy_ball(PROBLEM, Descent(LEARNING_RATE, steps), momentum=0.9, tolerance=None).final


def baseline(steps: int) -> np.ndarray:
    u, v = (torch.tensor(row, requires_grad=True) for row in PROBLEM.start)
    x, y = torch.tensor(PROBLEM.x), torch.tensor(PROBLEM.y)
    optimiser = torch.optim.SGD([u, v], LEARNING_RATE, momentum=0.9)
    for _ in range(steps):
        loss = torch.nn.functional.mse_loss(x @ (u * u - v * v), y) / 2
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return torch.stack([u, v]).detach().numpy()


def check() -> None:
    require_same(ours(1000), baseline(1000))


CASE = Case("momentum_step", Side(ours, 300_000), Side(baseline, 2000), check, target=100)
