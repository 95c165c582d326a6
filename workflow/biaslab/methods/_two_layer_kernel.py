"""Single-sample steps of a two-layer network, compiled. _two_layer_torch.py is its reference."""

import math

import numpy as np

from biaslab.methods._jit import inlined, kernel

KINDS = ("cubic", "quintic", "cube", "sinh", "tanh", "relu")


@inlined
def _activate(kind: int, z: float) -> tuple[float, float]:
    """φ and φ′."""
    square = z * z
    if kind == 0:
        return z + z * square, 1 + 3 * square
    if kind == 1:
        return z * (1 + square * (1 + square)), 1 + square * (3 + 5 * square)
    if kind == 2:
        return z * square, 3 * square
    if kind == 3:
        grown = math.expm1(abs(z))
        shrunk = grown / (1 + grown)
        return math.copysign((grown + shrunk) / 2, z), 1 + (grown - shrunk) / 2
    if kind == 4:
        value = math.tanh(z)
        return value, 1 - value * value
    return max(z, 0.0), 1.0 if z > 0 else 0.0


@kernel
def take_steps(
    weights: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    second_layer: np.ndarray,
    kind: int,
    draws: np.ndarray,
    learning_rate: float,
    noise: float,
    radius: float,
    weight_decay: float,
    limit: float,
) -> int:
    """Update `weights` in place. Returns the steps taken: fewer if a residual passed `limit`."""
    width, dimension = weights.shape
    z, slopes = np.empty(width), np.empty(width)
    retained = 1 - learning_rate * weight_decay
    for step in range(len(draws)):
        row = np.uint64(draws[step] >> 1)
        residual = -y[row]
        for j in range(width):
            total = 0.0
            for k in range(dimension):
                total += weights[j, k] * x[row, k]
            value, slope = _activate(kind, total)
            z[j], slopes[j] = total, second_layer[j] * slope
            residual += second_layer[j] * value
        if radius > 0:
            slope_square = input_square = 0.0
            for j in range(width):
                slope_square += slopes[j] * slopes[j]
            for k in range(dimension):
                input_square += x[row, k] * x[row, k]
            reach = radius * math.sqrt(input_square / slope_square) if slope_square > 0 else 0.0
            reach, residual = reach if residual >= 0 else -reach, -y[row]
            for j in range(width):
                value, slope = _activate(kind, z[j] + reach * slopes[j])
                slopes[j] = second_layer[j] * slope
                residual += second_layer[j] * value
        if not abs(residual) <= limit:
            return step
        pull = learning_rate * (residual - noise * (2 * (draws[step] & 1) - 1))
        for j in range(width):
            change = pull * slopes[j]
            for k in range(dimension):
                weights[j, k] = retained * weights[j, k] - change * x[row, k]
    return len(draws)
