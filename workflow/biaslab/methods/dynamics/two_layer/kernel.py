"""Single-sample steps of two-layer networks, compiled. torch_steps.py is its reference."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from biaslab.data.synthetic.two_layer import TwoLayerProblem
from biaslab.methods.dynamics.batching import stack
from biaslab.methods.dynamics.stepping import DIVERGED, RUNNING, RunStates
from biaslab.methods.kernels.jit import inlined, kernel
from biaslab.methods.kernels.lanes import (
    LANES,
    is_positive,
    load,
    padded,
    repeated,
    shaped,
    store,
    total,
)

_KINDS = ("cubic", "quintic", "cube", "sinh", "tanh", "relu")
_FEWEST_FIXED_STEPS, _LARGEST_FIXED_SIZE = 200_000, 256
# The series of sinh(z)/z and cosh(z) in z², highest power first. Both are exact for |z| ≤ 2.
_SINH, _COSH = (
    tuple(1 / math.factorial(2 * power + odd) for power in range(11, -1, -1)) for odd in (1, 0)
)


class CompiledTwoLayerSteps:
    """Neurons lie along the lanes. Those that pad them have a second layer of 0, and never move."""

    def __init__(self, problems: Sequence[TwoLayerProblem], limits: np.ndarray, steps: int) -> None:
        start = RunStates.at(stack(problems, "start"))
        weights = padded(start.weights.mT)
        self._progress = start._replace(weights=weights.mT[:, : start.weights.shape[1]])
        x, second_layer = stack(problems, "x"), padded(stack(problems, "second_layer"))
        room = padded(second_layer), padded(second_layer), np.zeros(len(problems))
        data = x, np.square(x).sum(-1), stack(problems, "y"), second_layer, limits
        kind = _KINDS.index(problems[0].activation)
        self._arguments = (
            weights,
            start.taken,
            start.status,
            *room,
            *data,
            kind,
            *_fixed_sizes(steps, *weights.shape[1:]),
        )

    def __call__(self, draws: np.ndarray, sources: np.ndarray, *rule: float) -> RunStates:
        # Unsigned indices need no check for wrapping around.
        take_steps(*self._arguments, draws.view(np.uint64), sources.astype(np.uint64), *rule)
        return self._progress


def _fixed_sizes(steps: int, *sizes: int) -> tuple[tuple[int, ...], ...]:
    """Tuples of these lengths, which the compiler takes as constants, or else empty ones.

    Constants unroll a kernel's short loops, but each set of them is compiled anew.
    """
    pays = steps >= _FEWEST_FIXED_STEPS and math.prod(sizes) <= _LARGEST_FIXED_SIZE
    return tuple((0,) * (size if pays else 0) for size in sizes)


@inlined
def _activate(kind: int, z: Any) -> tuple[Any, Any]:
    """φ and φ′."""
    square = z * z
    if kind == 0:
        return z + z * square, 1 + 3 * square
    if kind == 1:
        return z * (1 + square * (1 + square)), 1 + square * (3 + 5 * square)
    if kind == 2:
        return z * square, 3 * square
    if kind == 3:
        if total(is_positive(square - 4)) > 0:
            value = math.sinh(z)
            return value, math.sqrt(1 + value * value)
        odd = even = repeated(0.0)
        for term in range(len(_SINH)):
            odd, even = odd * square + _SINH[term], even * square + _COSH[term]
        return z * odd, even
    if kind == 4:
        value = math.tanh(z)
        return value, 1 - value * value
    return z * is_positive(z), is_positive(z)


@kernel
def take_steps(
    weights: np.ndarray,
    taken: np.ndarray,
    status: np.ndarray,
    z: np.ndarray,
    gradients: np.ndarray,
    residuals: np.ndarray,
    x: np.ndarray,
    input_squares: np.ndarray,
    y: np.ndarray,
    second_layer: np.ndarray,
    limits: np.ndarray,
    kind: int,
    fixed_dimension: tuple[int, ...],
    fixed_width: tuple[int, ...],
    draws: np.ndarray,
    sources: np.ndarray,
    learning_rate: float,
    noise: float,
    radius: float,
    weight_decay: float,
) -> None:
    """Update the first three arguments in place. The next three are room to work in.

    Each part of a step waits for the one before, so the runs take each part in turn and overlap.
    """
    runs, samples = y.shape
    dimension, width = len(fixed_dimension) or x.shape[2], len(fixed_width) or z.shape[1]
    weights, x = shaped(weights, (runs, dimension, width)), shaped(x, (runs, samples, dimension))
    z, gradients = shaped(z, (runs, width)), shaped(gradients, (runs, width))
    second_layer = shaped(second_layer, (runs, width))
    retained, zero, one = 1 - learning_rate * weight_decay, repeated(0.0), np.uint64(1)
    for step in range(draws.shape[1]):
        for run in range(runs):
            row = draws[sources[run], step] >> one
            for j in range(0, width, LANES):
                feature = zero
                for k in range(dimension):
                    feature += load(weights, (run, k, j)) * x[run, row, k]
                store(z, (run, j), feature)
        for ascended in range(2 if radius > 0 else 1):
            for run in range(runs):
                row, reach = draws[sources[run], step] >> one, 0.0
                if ascended:
                    squares = zero
                    for j in range(0, width, LANES):
                        squares += load(gradients, (run, j)) * load(gradients, (run, j))
                    if total(squares) > 0:
                        reach = radius * math.sqrt(input_squares[run, row] / total(squares))
                        reach = reach if residuals[run] >= 0 else -reach
                output = zero
                for j in range(0, width, LANES):
                    feature = load(z, (run, j))
                    if ascended:
                        feature += reach * load(gradients, (run, j))
                    value, derivative = _activate(kind, feature)
                    store(gradients, (run, j), load(second_layer, (run, j)) * derivative)
                    output += load(second_layer, (run, j)) * value
                residuals[run] = total(output) - y[run, row]
        for run in range(runs):
            if status[run] != RUNNING or not abs(residuals[run]) <= limits[run]:
                status[run] = DIVERGED
                continue
            draw = draws[sources[run], step]
            factor = learning_rate * (residuals[run] - noise * (2.0 * (draw & one) - 1))
            for j in range(0, width, LANES):
                change = factor * load(gradients, (run, j))
                for k in range(dimension):
                    kept = retained * load(weights, (run, k, j))
                    store(weights, (run, k, j), kept - change * x[run, draw >> one, k])
            taken[run] += 1
