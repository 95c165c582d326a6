"""Label-noise SGD with n = 5, d = 10 and 6 neurons."""

import numpy as np
import torch

from benchmarks.case import Case, Side, require_same
from biaslab._streams import stream
from biaslab.data import two_layer_problem
from biaslab.methods import Descent, Trajectory, label_noise_sgd

PROBLEM, LEARNING_RATE = two_layer_problem(), 0.02


def ours(steps: int) -> np.ndarray:
    return label_noise_sgd(PROBLEM, Descent(LEARNING_RATE, steps), noise=1).final


def _long_run() -> Trajectory:
    return label_noise_sgd(PROBLEM, Descent(LEARNING_RATE, 300_000, keep=[1000]), noise=1)


def baseline(steps: int) -> np.ndarray:
    weights = torch.tensor(PROBLEM.start, requires_grad=True)
    x, y = torch.tensor(PROBLEM.x).unbind(), PROBLEM.y.tolist()
    optimiser = torch.optim.SGD([weights], LEARNING_RATE)
    for draw in stream(0, "samples").integers(2 * len(y), size=steps).tolist():
        row, sign = divmod(draw, 2)
        z = weights @ x[row]
        loss = ((z**3 + z).sum() - (y[row] + 2 * sign - 1)) ** 2 / 2
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return weights.detach().numpy()


def check() -> None:
    require_same(ours(1000), baseline(1000))
    # A long run has a kernel of its own.
    require_same(_long_run().weights[1], baseline(1000))


CASE = Case("sharpness_step", Side(ours, 5_000_000), Side(baseline, 2000), check, target=1500)
