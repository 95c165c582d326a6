"""A narrow ReLU layer and its gradient, each in one pass over the rows.

Widths are multiples of LANES, and a bias is a matrix of one row. A sparse matrix is its nonzero
`values`, their `columns`, and the place where each row `starts`, followed by their count.
"""

import numpy as np

from biaslab.methods.kernels.jit import helper, kernel
from biaslab.methods.kernels.wide_lanes import LANES, add_scaled, gated, load, store, zeros

Array = np.ndarray

# So many rows stay in the first cache while the weights' gradient is summed over them.
_BLOCK = 64


@helper
def _transpose(matrix: Array, out: Array) -> Array:
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = matrix[column, row]
    return out


@helper
def _scratch(rows: int, columns: int) -> Array:
    """Zeros. numba aligns them, so that no vector straddles two cache lines."""
    matrix = np.empty((rows, columns), np.float32)
    for row in range(rows):
        for lane in range(0, columns, LANES):
            store(matrix, row, lane, zeros())
    return matrix


@kernel
def sparse_forward(
    starts: Array, columns: Array, values: Array, weight: Array, bias: Array, out: Array
) -> None:
    transposed = _transpose(weight, _scratch(weight.shape[1], len(weight)))
    for lane in range(0, out.shape[1], LANES):
        for row in range(len(out)):
            total = load(bias, 0, lane)
            for k in range(starts[row], starts[row + 1]):
                total = add_scaled(total, values[k], load(transposed, columns[k], lane))
            store(out, row, lane, gated(total, total))


@kernel
def sparse_backward(
    starts: Array,
    columns: Array,
    values: Array,
    out: Array,
    by_out: Array,
    by_weight: Array,
    by_bias: Array,
) -> None:
    """`by_out` is the loss's gradient in `out`, and likewise for the others."""
    sums = _scratch(by_weight.shape[1], len(by_weight))
    for lane in range(0, out.shape[1], LANES):
        total = zeros()
        for row in range(len(out)):
            pull = gated(load(by_out, row, lane), load(out, row, lane))
            total = add_scaled(total, 1, pull)
            for k in range(starts[row], starts[row + 1]):
                column = columns[k]
                store(sums, column, lane, add_scaled(load(sums, column, lane), values[k], pull))
        store(by_bias, 0, lane, total)
    _transpose(sums, by_weight)


@kernel
def dense_forward(x: Array, weight: Array, bias: Array, out: Array) -> None:
    transposed = _transpose(weight, _scratch(weight.shape[1], len(weight)))
    # Two rows at a time share each load, and keep the adders busy. An odd last one pairs itself.
    for lane in range(0, out.shape[1], LANES):
        for pair in range((len(out) + 1) // 2):
            row, other = np.uint64(2 * pair), np.uint64(min(2 * pair + 1, len(out) - 1))
            first = second = load(bias, 0, lane)
            for k in range(x.shape[1]):
                weights = load(transposed, k, lane)
                first = add_scaled(first, x[row, k], weights)
                second = add_scaled(second, x[other, k], weights)
            store(out, row, lane, gated(first, first))
            store(out, other, lane, gated(second, second))


@kernel
def dense_backward(
    x: Array,
    weight: Array,
    out: Array,
    by_out: Array,
    by_x: Array,
    by_weight: Array,
    by_bias: Array,
) -> None:
    """`by_bias` must start at zero."""
    sums, pulls = _scratch(x.shape[1], len(weight)), _scratch(np.int64(_BLOCK), len(weight))
    for start in range(0, len(out), _BLOCK):
        size = min(_BLOCK, len(out) - start)
        for lane in range(0, out.shape[1], LANES):
            total = load(by_bias, 0, lane)
            for i in range(size):
                pull = gated(load(by_out, start + i, lane), load(out, start + i, lane))
                total = add_scaled(total, 1, pull)
                store(pulls, i, lane, pull)
            store(by_bias, 0, lane, total)
            for pair in range(len(sums) // 2):
                k = 2 * pair
                first, second = load(sums, k, lane), load(sums, k + 1, lane)
                for i in range(size):
                    pull, row = load(pulls, i, lane), np.uint64(start + i)
                    first = add_scaled(first, x[row, k], pull)
                    second = add_scaled(second, x[row, k + 1], pull)
                store(sums, k, lane, first)
                store(sums, k + 1, lane, second)
        for lane in range(0, x.shape[1], LANES):
            for pair in range((size + 1) // 2):
                one, other = np.uint64(2 * pair), np.uint64(min(2 * pair + 1, size - 1))
                first = second = zeros()
                for k in range(out.shape[1]):
                    weights = load(weight, k, lane)
                    first = add_scaled(first, pulls[one, k], weights)
                    second = add_scaled(second, pulls[other, k], weights)
                store(by_x, start + np.int64(one), lane, first)
                store(by_x, start + np.int64(other), lane, second)
    _transpose(sums, by_weight)
