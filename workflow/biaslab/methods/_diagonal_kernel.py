"""Momentum steps of a diagonal linear network, compiled. _diagonal_torch.py is its reference."""

import numpy as np

from biaslab.methods._jit import inlined, kernel


@inlined
def _sum_gradients(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, theta: np.ndarray, total: np.ndarray
) -> float:
    """Fill `total` with Σ residual·x over the rows, and return Σ residual²."""
    total[:] = 0.0
    squares, whole = 0.0, len(rows) - len(rows) % 4
    # Four rows at a time share the loads of θ and the stores of the total.
    for i in range(0, whole, 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        ra, rb, rc, rd = -y[a], -y[b], -y[c], -y[d]
        for j in range(len(theta)):
            ra += x[a, j] * theta[j]
            rb += x[b, j] * theta[j]
            rc += x[c, j] * theta[j]
            rd += x[d, j] * theta[j]
        squares += ra * ra + rb * rb + rc * rc + rd * rd
        for j in range(len(theta)):
            total[j] += ra * x[a, j] + rb * x[b, j] + rc * x[c, j] + rd * x[d, j]
    for a in rows[whole:]:
        ra = -y[a]
        for j in range(len(theta)):
            ra += x[a, j] * theta[j]
        squares += ra * ra
        for j in range(len(theta)):
            total[j] += ra * x[a, j]
    return squares


@kernel
def take_steps(
    weights: np.ndarray,
    velocity: np.ndarray,
    gradient_squares: np.ndarray,
    lowest: np.ndarray,
    counters: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    batches: np.ndarray,
    steps: int,
    learning_rate: float,
    momentum: float,
    look_ahead: float,
    patience: int,
    target: float,
    limit: float,
    escape_level: float,
) -> tuple[bool, bool]:
    """Update the first five arguments in place. Returns whether the run converged, or diverged.

    counters: the steps taken, those in a row with a loss within `target`, and the escape step.
    batches: each step's rows, or one set of rows for all steps.
    """
    u, v, du, dv = weights[0], weights[1], velocity[0], velocity[1]
    dimension, share = len(u), 1 / batches.shape[1]
    theta, total = np.empty(dimension), np.empty(dimension)
    for step in range(steps):
        for j in range(dimension):
            plus, minus = u[j] + look_ahead * du[j], v[j] + look_ahead * dv[j]
            theta[j] = (plus - minus) * (plus + minus)  # Exactly 0 for u = v, however it is fused.
        rows = batches[step if len(batches) > 1 else 0]
        loss = _sum_gradients(x, y, rows, theta, total) * share / 2
        if not loss <= limit:
            return False, True
        for j in range(dimension):
            gradient = total[j] * share
            gradient_squares[j] += gradient * gradient
            pull = 2 * learning_rate * gradient
            du[j] = momentum * du[j] - pull * (u[j] + look_ahead * du[j])
            dv[j] = momentum * dv[j] + pull * (v[j] + look_ahead * dv[j])
        for j in range(dimension):
            u[j] += du[j]
            v[j] += dv[j]
            lowest[j] = min(lowest[j], u[j], v[j])
        counters[0] += 1
        counters[1] = counters[1] + 1 if loss <= target else 0
        if counters[2] < 0:
            for j in range(dimension):
                if abs(u[j] * u[j] - v[j] * v[j]) > escape_level:
                    counters[2] = counters[0]
        if counters[1] >= patience:
            return True, False
    return False, False
