"""Momentum steps of a diagonal linear network, compiled. torch_steps.py is its reference."""

from collections.abc import Sequence

import numpy as np

from biaslab.data.synthetic.diagonal import DiagonalProblem
from biaslab.methods.dynamics.diagonal.state import ESCAPE_LEVEL, State, UpdateRule
from biaslab.methods.dynamics.stepping import CONVERGED, DIVERGED, RUNNING
from biaslab.methods.kernels.jit import inlined, kernel
from biaslab.methods.kernels.lanes import (
    LANES,
    is_positive,
    load,
    padded,
    repeated,
    smaller,
    store,
    total,
)


class CompiledDiagonalSteps:
    """`bounds` has each run's target and limit for the loss."""

    def __init__(
        self,
        problems: Sequence[DiagonalProblem],
        rule: UpdateRule,
        bounds: np.ndarray,
        full_batch: bool,
    ) -> None:
        self._data = [_data(problem, full_batch) for problem in problems]
        self._rule, self._bounds = rule, bounds
        rows, dimension = problems[0].x.shape
        self._all_rows = np.arange(rows)[None]
        *floats, counters, status = State.at_rest(problems)
        self._padded = [padded(array) for array in floats]
        self.state = State._make([*(a[..., :dimension] for a in self._padded), counters, status])
        self._room = padded(np.zeros(dimension)), padded(np.zeros(dimension))

    def take(self, steps: int, batches: Sequence[np.ndarray] | None) -> None:
        status = self.state.status
        for run in np.flatnonzero(status == RUNNING).tolist():
            rows = self._all_rows if batches is None else batches[run]
            status[run] = take_steps(
                *(array[run] for array in (*self._padded, self.state.counters)),
                *self._room,
                np.zeros(rows.shape[1] + 3),
                *self._data[run],
                rows.view(np.uint64),  # Unsigned indices need no check for wrapping around.
                steps,
                *self._rule,
                *self._bounds[run],
                ESCAPE_LEVEL,
            )


def _data(problem: DiagonalProblem, full_batch: bool) -> tuple[np.ndarray, np.ndarray, bool]:
    """x, y, and whether x is triangular. For X = QR, R and Qᵀy give the same loss in less time."""
    if full_batch and len(problem.x) <= problem.x.shape[1]:
        q, r = np.linalg.qr(problem.x)
        return padded(r), problem.y @ q, True
    return padded(problem.x), problem.y, False


@inlined
def _four_rows(batches: np.ndarray, batch: int, i: int) -> tuple[int, int, int, int]:
    """Four rows at a time share their loads and stores. The last row fills what is left."""
    last = batches.shape[1] - 1
    return (
        batches[batch, i],
        batches[batch, min(i + 1, last)],
        batches[batch, min(i + 2, last)],
        batches[batch, min(i + 3, last)],
    )


@kernel
def take_steps(
    weights: np.ndarray,
    velocity: np.ndarray,
    gradient_squares: np.ndarray,
    lowest: np.ndarray,
    counters: np.ndarray,
    theta: np.ndarray,
    sums: np.ndarray,
    residuals: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    is_triangular: bool,
    batches: np.ndarray,
    steps: int,
    learning_rate: float,
    momentum: float,
    look_ahead: float,
    patience: int,
    target: float,
    limit: float,
    escape_level: float,
) -> int:
    """Update one run's state, the first five arguments, in place. Returns its status.

    theta, sums, residuals: room to work in. `sums` is all zeros between steps.
    batches: each step's rows, or one set of rows for all steps.
    """
    dimension, size, zero = len(theta), batches.shape[1], repeated(0.0)
    for j in range(0, dimension, LANES):
        plus = load(weights, (0, j)) + look_ahead * load(velocity, (0, j))
        minus = load(weights, (1, j)) + look_ahead * load(velocity, (1, j))
        store(theta, (j,), (plus - minus) * (plus + minus))  # Exactly 0 for u = v.
    for step in range(steps):
        batch, squares = step if len(batches) > 1 else 0, 0.0
        for i in range(0, size, 4):
            a, b, c, d = _four_rows(batches, batch, i)
            fa = fb = fc = fd = zero
            for j in range(i if is_triangular else 0, dimension, LANES):
                part = load(theta, (j,))
                fa += load(x, (a, j)) * part
                fb += load(x, (b, j)) * part
                fc += load(x, (c, j)) * part
                fd += load(x, (d, j)) * part
            ra = total(fa) - y[a]
            rb = total(fb) - y[b] if i + 1 < size else 0.0
            rc = total(fc) - y[c] if i + 2 < size else 0.0
            rd = total(fd) - y[d] if i + 3 < size else 0.0
            residuals[i], residuals[i + 1], residuals[i + 2], residuals[i + 3] = ra, rb, rc, rd
            squares += ra * ra + rb * rb + rc * rc + rd * rd
        loss = squares / (2 * size)
        if not loss <= limit:
            return DIVERGED
        # Backwards, because the last rows are still in the cache.
        for i in range((size - 1) // 4 * 4, -1, -4):
            a, b, c, d = _four_rows(batches, batch, i)
            ra, rb, rc, rd = residuals[i], residuals[i + 1], residuals[i + 2], residuals[i + 3]
            for j in range(i if is_triangular else 0, dimension, LANES):
                part = load(sums, (j,)) + ra * load(x, (a, j)) + rb * load(x, (b, j))
                store(sums, (j,), part + rc * load(x, (c, j)) + rd * load(x, (d, j)))
        for j in range(0, dimension, LANES):
            gradient = load(sums, (j,)) * (1 / size)
            store(sums, (j,), zero)
            store(gradient_squares, (j,), load(gradient_squares, (j,)) + gradient * gradient)
            factor = 2 * learning_rate * gradient
            u, du = load(weights, (0, j)), load(velocity, (0, j))
            v, dv = load(weights, (1, j)), load(velocity, (1, j))
            du = momentum * du - factor * (u + look_ahead * du)
            dv = momentum * dv + factor * (v + look_ahead * dv)
            u, v = u + du, v + dv
            store(weights, (0, j), u)
            store(weights, (1, j), v)
            store(velocity, (0, j), du)
            store(velocity, (1, j), dv)
            store(lowest, (j,), smaller(smaller(u, v), load(lowest, (j,))))
            plus, minus = u + look_ahead * du, v + look_ahead * dv
            store(theta, (j,), (plus - minus) * (plus + minus))
        counters[0] += 1
        counters[1] = counters[1] + 1 if loss <= target else 0
        if counters[2] < 0:
            beyond = zero
            for j in range(0, dimension, LANES):
                u, v = load(weights, (0, j)), load(weights, (1, j))
                part = (u - v) * (u + v)
                beyond += is_positive(part * part - escape_level * escape_level)
            if total(beyond) > 0:
                counters[2] = counters[0]
        if counters[1] >= patience:
            return CONVERGED
    return RUNNING
