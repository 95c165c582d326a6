"""Sparse regression with a diagonal linear network."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from biaslab._numeric import finite_floats, require_choice, require_counts, require_positive
from biaslab._streams import stream

__all__ = ["DiagonalProblem", "diagonal_problem"]

_SIGNS = {"random": [-1, 1], "positive": [1], "negative": [-1]}


@dataclass(frozen=True, eq=False)
class DiagonalProblem:
    """θ = u² − v², with the loss |Xθ − y|² / 2n. Weights are 2 × d: u above v.

    x, y: the inputs X, n × d, and their n labels.
    scale: ξ = u·v at the start. It is the square of a weight, and is not summed over coordinates.
    bias: φ. The start is u = φ√ξ and v = √ξ/φ, so θ starts at 0 for φ = 1, and below it for φ < 1.
    truth: the θ behind y, if known. Training never reads it.
    """

    x: np.ndarray
    y: np.ndarray
    scale: float = 0.01
    bias: float = 1.0
    truth: np.ndarray | None = None

    def __post_init__(self) -> None:
        require_positive(scale=self.scale, bias=self.bias)
        x = finite_floats(self.x, "x", (None, None))
        vars(self).update(x=x, y=finite_floats(self.y, "y", (len(x),)))
        if self.truth is not None:
            vars(self).update(truth=finite_floats(self.truth, "truth", (x.shape[1],)))

    @property
    def start(self) -> np.ndarray:
        return self.scale**0.5 * np.outer([self.bias, 1 / self.bias], np.ones(self.x.shape[1]))

    def predictor(self, weights: Any) -> np.ndarray:
        """θ. Leading axes of the weights carry over."""
        squares = np.square(finite_floats(weights, "weights"))
        return squares[..., 0, :] - squares[..., 1, :]

    def residuals(self, weights: Any) -> np.ndarray:
        return self.predictor(weights) @ self.x.T - self.y

    def loss(self, weights: Any) -> np.ndarray:
        return np.square(self.residuals(weights)).mean(-1) / 2


def diagonal_problem(
    samples: int = 40,
    dimension: int = 100,
    nonzeros: int = 5,
    *,
    input_mean: float = 0.0,
    signs: str = "random",
    data_scale: float = 1.0,
    scale: float = 0.01,
    bias: float = 1.0,
    seed: int = 0,
) -> DiagonalProblem:
    """Inputs N(`input_mean`, 1) and noiseless labels from a sparse unit θ, drawn from `seed`.

    samples, dimension: n and d.
    nonzeros, signs: θ's equally large entries, which are `random`, `positive` or `negative`.
    data_scale: ε, which multiplies x and y. That equals multiplying the step size by ε².
    scale, bias: as in DiagonalProblem.
    """
    require_counts(samples=samples, dimension=dimension, nonzeros=nonzeros)
    require_positive(data_scale=data_scale)
    require_choice("signs", signs, _SIGNS)
    if nonzeros > dimension:
        raise ValueError(f"nonzeros must be at most the dimension, {dimension}.")
    rng = stream(seed, "truth")
    support = rng.choice(dimension, nonzeros, replace=False)
    truth = np.zeros(dimension)
    truth[support] = rng.choice(_SIGNS[signs], nonzeros) / nonzeros**0.5
    x = data_scale * (input_mean + stream(seed, "inputs").standard_normal((samples, dimension)))
    return DiagonalProblem(x, x @ truth, scale, bias, truth)
