"""The objectives' gradients in closed form, for single-logit linear heads on a full batch.

With x = (1 − 2y)·[features, 1], a head w has the loss softplus(u) on a row, where u = w·x. Its
slope is p = σ(u), and its curvature s = p(1 − p). The tests hold this to autograd on `_penalties`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from biaslab.methods._penalties import KERNEL_WIDTH

Array = np.ndarray


class Design:
    """The rows x, which come environment by environment in runs of `sizes`."""

    def __init__(self, features: Array, y: Array, sizes: Sequence[int], has_bias: bool) -> None:
        signs = (1 - 2 * y).astype(features.dtype)
        self.x = np.column_stack([features, np.full_like(signs, has_bias)])
        self.x *= signs[:, None]
        self.spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]))]
        self.counts = np.array(sizes, features.dtype)[:, None, None]
        # The u under which a row is right. A logit of exactly 0 predicts class 0.
        self.right_below = np.finfo(features.dtype).tiny * signs

    @cached_property
    def squares(self) -> Array:
        return self.x**2

    def means(self, values: Array | Iterable[Array], x: Array | None = None) -> Array:
        """Each environment's mean of values · x, as environments × heads × parameters."""
        x = self.x if x is None else x
        parts = [values[:, span] for span in self.spans] if isinstance(values, Array) else values
        sums = [part @ x[span] for part, span in zip(parts, self.spans, strict=True)]
        return np.array(sums) / self.counts


@dataclass
class Point:
    """Heads with these `weights`. `u` and `p` are heads × n, and `slopes` holds each ∇R_e."""

    design: Design
    weights: Array
    u: Array
    p: Array
    slopes: Array

    @classmethod
    def at(cls, design: Design, weights: Array) -> "Point":
        u = weights @ design.x.T
        p = np.exp(-u)
        p += 1
        return cls(design, weights, u, np.reciprocal(p, out=p), design.means(p))

    def of(self, heads: slice) -> "Point":
        u, p = self.u[heads], self.p[heads]
        return Point(self.design, self.weights[heads], u, p, self.slopes[:, heads])

    @cached_property
    def s(self) -> Array:
        return self.p * (1 - self.p)

    @cached_property
    def confidence(self) -> Array:
        return np.maximum(self.p, 1 - self.p)

    @cached_property
    def risks(self) -> Array:
        """Environments × heads × 1."""
        losses = np.maximum(self.u, 0) - np.log(self.confidence)
        sums = [losses[:, span].sum(1, keepdims=True) for span in self.design.spans]
        return np.array(sums) / self.design.counts


def _irmv1(at: Point) -> Array:
    """C_e = w·∇R_e."""
    constraints = (at.weights * at.slopes).sum(-1, keepdims=True)
    bends = at.design.means(at.s * at.u)
    return (constraints * (at.slopes + bends)).sum(0) * (2 / len(bends))


def _vrex(at: Point) -> Array:
    return (_centred(at.risks) * at.slopes).sum(0) * (2 / (len(at.slopes) - 1))


def _clove(at: Point) -> Array:
    """A row's a is p if it is right, and −p if not. `below` and `above` both include the row."""
    gaps, pulls = np.copysign(at.p, at.design.right_below - at.u), np.empty_like(at.p)
    starts = np.arange(len(gaps))[:, None] * gaps.shape[1]
    for span in at.design.spans:
        order = at.confidence[:, span].argsort(1) + (starts + span.start)
        a, growth = gaps.take(order), np.exp(at.confidence.take(order) / KERNEL_WIDTH)
        below = (a * growth).cumsum(1) / growth
        above = (a / growth)[:, ::-1].cumsum(1)[:, ::-1] * growth
        pulls.put(order, (above - below) * a / KERNEL_WIDTH - (above + below - a))
    return 2 * (at.design.means(pulls * at.s * np.sign(at.u)) / at.design.counts).sum(0)


def _iga(at: Point) -> Array:
    return 2 * _through(at.design, at.s, _centred(at.slopes), at.design.x)


def _fishr(at: Point) -> Array:
    squares = at.design.squares
    return 4 * _through(
        at.design, at.s * at.p, _centred(at.design.means(at.p**2, squares)), squares
    )


def _through(design: Design, factors: Array, gaps: Array, inputs: Array) -> Array:
    """Σ_e mean(factor · (gap_e·input) · x)."""
    pairs = zip(gaps, design.spans, strict=True)
    return design.means(factors[:, span] * (gap @ inputs[span].T) for gap, span in pairs).sum(0)


def _centred(values: Array) -> Array:
    return values - values.sum(0) / len(values)


# On frozen features IB-IRM's variance is a constant.
PENALTY_GRADIENTS: dict[str, Callable[[Point], Array]] = {
    "irmv1": _irmv1,
    "vrex": _vrex,
    "irmx": lambda at: _irmv1(at) + _vrex(at),
    "ib_irm": _irmv1,
    "clove": _clove,
    "iga": _iga,
    "fishr": _fishr,
}
