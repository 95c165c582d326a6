"""Adam on the objectives' closed-form gradients, for single-logit linear heads on a full batch.

With x = (1 − 2y)·[features, 1], a head w has the loss softplus(u) on a row, where u = w·x. Its
gradient is p = σ(u), and its curvature s = p(1 − p). Every update is Σ_rows pull·x, so an objective
only has to give each row's pull. The tests hold this to autograd on `penalties`.

`x` is parameters × rows, and environment e has the rows from `ends[e]` to `ends[e + 1]`. The ends
are unsigned, as a loop whose index might be negative is not vectorised.
"""

import math
from typing import Any

import numpy as np

from biaslab.methods.kernels.jit import helper, inlined, kernel

Array = np.ndarray

# An objective is a sum of these flags. With none, it is ERM.
IRMV1, VREX, CLOVE, IGA, FISHR, GROUP_DRO = 1, 2, 4, 8, 16, 32
# The rows of `x` must be a multiple of this.
UNROLLED = 4

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_LOG_2 = math.log(2)
# So many factors of at most 2 cannot overflow.
_FACTORS: Any = np.uint64(1000)


@kernel
def adam_step(
    design: tuple[Array, Array, Array, Array],
    objectives: tuple[Array, Array, Array],
    state: tuple[Array, Array, Array, Array],
    space: tuple[Array, Array, Array, Array],
    settings: tuple[float, float, float],
    step: int,
) -> float:
    """Move every head in place, and give their mean loss before that, without the penalties."""
    x, squares, ends, right_below = design
    flags, strengths, anneal_steps = objectives
    weights, first, second, log_weights = state
    by_row, by_environment, vectors, sorting = space
    learning_rate, l2, kernel_width = settings
    u, p, pulls, spare = by_row[0], by_row[1], by_row[2], by_row[3]
    risks, shares, gradient = by_environment[0], by_environment[1], vectors[-1]
    count, start, end, total = len(risks), ends[0], ends[-1], 0.0
    for head in range(len(weights)):
        flag, w = flags[head], weights[head]
        _project(w, x, start, end, u)
        mean_risk = 0.0
        for e in range(count):
            risks[e] = _slopes(u, ends[e], ends[e + 1], p, spare)
            mean_risk += risks[e] / count
        total += mean_risk
        strength = strengths[head] if step >= anneal_steps[head] else 1.0
        scale = 1 / max(strength, 1.0) if 0 < flag < GROUP_DRO else 1.0
        penalty = strength * scale
        if flag == GROUP_DRO:
            _reweight(log_weights[head], risks, strengths[head], shares)
        for e in range(count):
            low, high = ends[e], ends[e + 1]
            share = shares[e] if flag == GROUP_DRO else scale if flag else (high - low) / end
            if flag & VREX:
                share += penalty * 2 / (count - 1) * (risks[e] - mean_risk)
            _risk_and_irmv1(
                u, p, low, high, share, penalty * 2 / count if flag & IRMV1 else 0.0, pulls
            )
            if flag & CLOVE:
                _clove(by_row, right_below, low, high, penalty, kernel_width, sorting)
        if flag & (IGA | FISHR):
            is_fishr = flag == FISHR
            _spread(squares if is_fishr else x, is_fishr, ends, penalty, by_row, vectors)
        _sum_rows(pulls, x, start, end, gradient)
        rate = learning_rate / (1 - math.pow(_BETA_1, step + 1.0))
        correction = 1 - math.pow(_BETA_2, step + 1.0)
        for j in range(len(w)):
            decayed = gradient[j] + 2 * l2 * scale * w[j]
            first[head, j] += (1 - _BETA_1) * (decayed - first[head, j])
            second[head, j] += (1 - _BETA_2) * (decayed * decayed - second[head, j])
            w[j] -= rate * first[head, j] / (math.sqrt(second[head, j] / correction) + _EPSILON)
    return total / len(weights)


@helper
def _project(w: Array, x: Array, low: int, high: int, out: Array) -> None:
    for i in range(low, high):
        out[i] = 0
    for block in range(len(x) // UNROLLED):
        j = UNROLLED * block
        a, b, c, d = w[j], w[j + 1], w[j + 2], w[j + 3]
        for i in range(low, high):
            out[i] += a * x[j, i] + b * x[j + 1, i] + c * x[j + 2, i] + d * x[j + 3, i]


@helper
def _sum_rows(factors: Array, x: Array, low: int, high: int, out: Array) -> None:
    for block in range(len(x) // UNROLLED):
        j = UNROLLED * block
        a = b = c = d = x.dtype.type(0)
        for i in range(low, high):
            a += factors[i] * x[j, i]
            b += factors[i] * x[j + 1, i]
            c += factors[i] * x[j + 2, i]
            d += factors[i] * x[j + 3, i]
        out[j], out[j + 1], out[j + 2], out[j + 3] = a, b, c, d


@inlined
def _decay(value: float) -> float:
    """exp(−value) for a value from 0. Unlike the C library's, it is vectorised."""
    value = value if value < 700 else 700.0
    halvings = np.int32(value * (1 / _LOG_2) + 0.5)
    return _series(halvings * _LOG_2 - value) * np.int64((1023 - halvings) << 52).view(np.float64)


@inlined
def _series(v: float) -> float:
    """exp(v) within ±0.7, in short chains that the processor works on side by side."""
    c, v2 = _TAYLOR, v * v
    even = ((((c[0] * v2 + c[2]) * v2 + c[4]) * v2 + c[6]) * v2 + c[8]) * v2 + c[10]
    odd = ((((c[1] * v2 + c[3]) * v2 + c[5]) * v2 + c[7]) * v2 + c[9]) * v2 + c[11]
    return 1 + v * odd + v2 * even


@helper
def _slopes(u: Array, low: int, high: int, p: Array, small: Array) -> float:
    """Fill in p, and give the mean loss. The logarithms are taken of products, so are few."""
    one = u.dtype.type(1)
    for i in range(low, high):
        small[i] = _decay(np.float64(abs(u[i])))
    for i in range(low, high):
        p[i] = (one if u[i] > 0 else small[i]) / (one + small[i])
    total, start = 0.0, low
    while start < high:
        product, stop = 1.0, min(start + _FACTORS, high)
        for i in range(start, stop):
            product *= 1.0 + small[i]
            total += 0.5 * (u[i] + abs(u[i]))
        total, start = total + math.log(product), stop
    return total / (high - low)


@helper
def _reweight(log_weights: Array, risks: Array, step_size: float, shares: Array) -> None:
    largest, total = -math.inf, 0.0
    for e in range(len(risks)):
        log_weights[e] += step_size * risks[e]
        largest = max(largest, log_weights[e])
    for e in range(len(risks)):
        log_weights[e] -= largest
        total += math.exp(log_weights[e])
    for e in range(len(risks)):
        shares[e] = math.exp(log_weights[e]) / total


@helper
def _risk_and_irmv1(
    u: Array, p: Array, low: int, high: int, share: float, penalty: float, pulls: Array
) -> None:
    """The pulls of share·R + penalty·C²/2, where C = mean(p·u)."""
    number, size = u.dtype.type, high - low
    total = number(0)
    for i in range(low, high):
        total += p[i] * u[i]
    bend = penalty * total / size
    plain, bent = number((share + bend) / size), number(bend / size)
    for i in range(low, high):
        pulls[i] = plain * p[i] + bent * u[i] * (p[i] - p[i] * p[i])


@helper
def _spread(
    inputs: Array, is_fishr: bool, ends: Array, penalty: float, by_row: Array, vectors: Array
) -> None:
    """Add the pulls of Σ_e ‖v_e − mean v‖². v_e is mean(p·x) in IGA, and mean(p²·x²) in Fishr."""
    p, pulls, spare, count = by_row[1], by_row[2], by_row[3], len(ends) - 1
    for e in range(count):
        for i in range(ends[e], ends[e + 1]):
            spare[i] = p[i] * p[i] if is_fishr else p[i]
        _sum_rows(spare, inputs, ends[e], ends[e + 1], vectors[e])
    for j in range(len(inputs)):
        mean = 0.0
        for e in range(count):
            mean += vectors[e, j] / (ends[e + 1] - ends[e]) / count
        for e in range(count):
            size = ends[e + 1] - ends[e]
            vectors[e, j] = 2 * penalty * (vectors[e, j] / size - mean) / size
    for e in range(count):
        _project(vectors[e], inputs, ends[e], ends[e + 1], spare)
        for i in range(ends[e], ends[e + 1]):
            pull = spare[i] * (p[i] - p[i] * p[i])
            pulls[i] += (pull + pull) * p[i] if is_fishr else pull


@helper
def _clove(
    by_row: Array,
    right_below: Array,
    low: int,
    high: int,
    penalty: float,
    width: float,
    sorting: Array,
) -> None:
    """Add CLOvE's pulls. A row's a is p if it is right, and −p if not.

    Once rows are sorted by confidence the kernel factorises, so the sums over the rows below and
    above a row, both of which include it, are running sums.
    """
    u, p, pulls, gaps, growth = by_row[0], by_row[1], by_row[2], by_row[3], by_row[4]
    shrink, keys, above, below = by_row[5], sorting[0], 0.0, 0.0
    # A confidence lies from a half to one, where this many bytes tell all floats apart.
    digits = 3 if u.itemsize == 4 else 7
    steps = (1 << 8 * digits) - 1.0
    for i in range(low, high):
        excess = abs(p[i] - 0.5)
        keys[i] = np.int64(steps * 2 * excess * (1 - 1e-15) if excess <= 0.5 else 0.0)
    for i in range(low, high):
        gaps[i] = p[i] if u[i] < right_below[i] else -p[i]
        shrink[i] = _decay(abs(p[i] - 0.5) * (1 / width))
    for i in range(low, high):
        growth[i] = 1 / shrink[i]
        above += np.float64(gaps[i]) * shrink[i]
    order, factor = _sorted(sorting, low, high, digits), 2 * penalty / (high - low) / (high - low)
    for place in range(low, high):
        row = np.uint64(order[place])
        a = np.float64(gaps[row])
        below += a * growth[row]
        upper, lower = above * growth[row], below * shrink[row]
        above -= a * shrink[row]
        gaps[row] = factor * ((upper - lower) * a * (1 / width) - (upper + lower - a))
    for i in range(low, high):
        pull = gaps[i] * (p[i] - p[i] * p[i])
        pulls[i] += pull if u[i] > 0 else -pull if u[i] < 0 else pull - pull


@helper
def _sorted(sorting: Array, low: int, high: int, digits: int) -> Array:
    """Row numbers in the order of their keys, by a radix sort."""
    keys, order, other, places = sorting[0], sorting[1], sorting[2], sorting[3]
    for i in range(low, high):
        order[i] = i
    for shift in range(0, 8 * digits, 8):
        for digit in range(256):
            places[digit] = 0
        for i in range(low, high):
            places[keys[i] >> shift & 255] += 1
        place = np.int64(low)
        for digit in range(256):
            places[digit], place = place, place + places[digit]
        for i in range(low, high):
            digit = keys[np.uint64(order[i])] >> shift & 255
            other[np.uint64(places[digit])] = order[i]
            places[digit] += 1
        order, other = other, order
    return order
