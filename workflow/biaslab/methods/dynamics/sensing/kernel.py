"""Steps with ExactByEnvironment's gradient, compiled. That class is their reference."""

import math
from collections.abc import Sequence

import numpy as np

from biaslab.data.synthetic.sensing import SensingProblem
from biaslab.methods.dynamics.batching import stack
from biaslab.methods.dynamics.stepping import DIVERGED, RUNNING, RunStates
from biaslab.methods.kernels.jit import kernel


class CompiledSensingSteps:
    """`sources` has each run's place among the seeds that draw."""

    def __init__(
        self, problems: Sequence[SensingProblem], sources: np.ndarray, *rule: float
    ) -> None:
        self.progress = RunStates.at(stack(problems, "start"))
        columns = stack(problems, "spurious_basis").mT
        outer = np.ascontiguousarray(columns[..., None] * columns[..., None, :])
        self._constants = (
            stack(problems, "pooled").reshape(len(problems), -1),
            outer.reshape(*columns.shape[:2], -1),
            stack(problems, "heterogeneity"),
            stack(problems, "noise"),
            sources,
        )
        self._room, self._rule = np.empty((3, *problems[0].start.shape)), rule

    def take(self, swings: np.ndarray, chi_square: np.ndarray, z: np.ndarray) -> None:
        """Each is seeds × steps × environments × ..."""
        draws = swings, chi_square[..., 0, 0], z.reshape(*z.shape[:3], -1)
        contiguous = map(np.ascontiguousarray, draws)
        flat = self._room.reshape(3, -1)
        take_steps(*self.progress, self._room, flat, *self._constants, *contiguous, *self._rule)


@kernel
def take_steps(
    weights: np.ndarray,
    taken: np.ndarray,
    status: np.ndarray,
    room: np.ndarray,
    flat_room: np.ndarray,
    pooled: np.ndarray,
    outer: np.ndarray,
    heterogeneity: np.ndarray,
    noise: np.ndarray,
    sources: np.ndarray,
    swings: np.ndarray,
    chi_square: np.ndarray,
    z: np.ndarray,
    rate_per_row: float,
    limit: float,
) -> None:
    """Update the first three arguments in place. `flat_room` is `room` with flat matrices."""
    product, square, gradient = room[0], room[1], room[2]
    flat_product, difference, flat_gradient = flat_room[0], flat_room[1], flat_room[2]
    dimension, size = len(product), len(difference)
    for run in range(len(weights)):
        u, source = weights[run], sources[run]
        for step in range(z.shape[1]):
            if status[run] != RUNNING:
                break
            for i in range(dimension):
                for j in range(dimension):
                    square[i, j], gradient[i, j] = u[j, i], 0.0
            np.dot(u, square, product)
            for environment in range(z.shape[2]):
                w, c = z[source, step, environment], chi_square[source, step, environment]
                for i in range(size):
                    difference[i] = flat_product[i] - pooled[run, i]
                for k in range(outer.shape[1]):
                    swing = heterogeneity[run] * swings[source, step, environment, k]
                    for i in range(size):
                        difference[i] -= swing * outer[run, k, i]
                deviation = math.sqrt(np.dot(difference, difference) + noise[run] * noise[run])
                along = np.dot(w, difference) / (deviation + noise[run] + 1e-300)
                on_difference, on_w = c - math.sqrt(c) * along, math.sqrt(c) * deviation
                for i in range(size):
                    flat_gradient[i] += on_difference * difference[i] + on_w * w[i]
            for i in range(dimension):
                for j in range(dimension):
                    square[i, j] = gradient[i, j] + gradient[j, i]
            np.dot(square, u, product)
            outside = 0
            for i in range(dimension):
                for j in range(dimension):
                    product[i, j] = u[i, j] - rate_per_row / 2 * product[i, j]
                    outside += not abs(product[i, j]) <= limit
            if outside:
                status[run] = DIVERGED
                break
            for i in range(dimension):
                for j in range(dimension):
                    u[i, j] = product[i, j]
            taken[run] += 1
