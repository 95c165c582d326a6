"""Regression with a two-layer network whose second layer is fixed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from biaslab._numeric import (
    finite_floats,
    require_choice,
    require_counts,
    require_from_zero,
    require_positive,
)
from biaslab._streams import stream
from biaslab.models._activations import ACTIVATIONS

__all__ = ["TwoLayerProblem", "two_layer_problem"]


@dataclass(frozen=True, eq=False)
class TwoLayerProblem:
    """f(x) = Σⱼ aⱼ φ(wⱼ·x), with the loss Σᵢ (f(xᵢ) − yᵢ)² / 2n.

    x: n × d. y: n. start: the first W, m × d. second_layer: a, or None for ones.
    activation: `cubic` (z³ + z), `quintic` (z⁵ + z³ + z), `sinh`, `cube` (z³), `tanh` or `relu`.
    """

    x: np.ndarray
    y: np.ndarray
    start: np.ndarray
    second_layer: Any = None
    activation: str = "cubic"

    def __post_init__(self) -> None:
        require_choice("activation", self.activation, ACTIVATIONS)
        x = finite_floats(self.x, "x", (None, None))
        start = finite_floats(self.start, "start", (None, x.shape[1]))
        second = np.ones(len(start)) if self.second_layer is None else self.second_layer
        vars(self).update(
            x=x,
            y=finite_floats(self.y, "y", (len(x),)),
            start=start,
            second_layer=finite_floats(second, "second_layer", (len(start),)),
        )

    @property
    def has_independent_inputs(self) -> bool:
        """Whether XXᵀ can be inverted in float64, which needs n ≤ d."""
        return bool(np.linalg.matrix_rank(self.x, rtol=1e-6) == len(self.x))

    def features(self, weights: Any) -> np.ndarray:
        """The pre-activations Z = WXᵀ, m × n. Leading axes of W carry over."""
        return finite_floats(weights, "weights") @ self.x.T

    def residuals(self, weights: Any) -> np.ndarray:
        activations = ACTIVATIONS[self.activation].value(self.features(weights))
        return self.second_layer @ activations - self.y

    def loss(self, weights: Any) -> np.ndarray:
        return np.square(self.residuals(weights)).mean(-1) / 2


def two_layer_problem(
    samples: int = 5,
    dimension: int = 10,
    width: int = 6,
    *,
    activation: str = "cubic",
    label_scale: float = 0.5,
    positive_labels: bool = False,
    teacher_neurons: int = 0,
    second_layer_spread: float = 0.0,
    initial_scale: float = 0.3,
    seed: int = 0,
) -> TwoLayerProblem:
    """Gaussian inputs of unit length, and W ~ N(0, `initial_scale`²), drawn from `seed`.

    samples, dimension, width, activation: n, d, m and φ of TwoLayerProblem.
    label_scale: labels are label_scale·m·U(−1, 1). `positive_labels` drops their signs.
    teacher_neurons: above 0, labels come instead from the same network with that many distinct
        neurons, each N(0, label_scale²).
    second_layer_spread: the second layer is evenly spaced over 1 ± this.
    """
    require_counts(samples=samples, dimension=dimension, width=width)
    require_positive(label_scale=label_scale, initial_scale=initial_scale)
    require_from_zero(second_layer_spread=second_layer_spread, below=1)
    require_from_zero(teacher_neurons=teacher_neurons, below=width + 1)
    require_choice("activation", activation, ACTIVATIONS)
    x = stream(seed, "inputs").standard_normal((samples, dimension))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    second_layer = 1 + second_layer_spread * np.linspace(-1, 1, width)
    rng = stream(seed, "labels")
    if teacher_neurons:
        neurons = label_scale * rng.standard_normal((teacher_neurons, dimension))
        teacher = np.resize(neurons, (width, dimension))
        y = second_layer @ ACTIVATIONS[activation].value(teacher @ x.T)
    else:
        y = label_scale * width * rng.uniform(-1, 1, samples)
    start = initial_scale * stream(seed, "start").standard_normal((width, dimension))
    return TwoLayerProblem(x, abs(y) if positive_labels else y, start, second_layer, activation)
