"""The infinitely wide lazy network on the point-mass IFM, in closed form."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binom

__all__ = ["PointMassNTK", "relu_ntk"]


def relu_ntk(inner: ArrayLike, norm_product: ArrayLike) -> np.ndarray:
    """One ReLU layer's neural tangent kernel, from `inner` ⟨x, x′⟩ and `norm_product` ‖x‖‖x′‖.

    With u the cosine, K = ‖x‖‖x′‖ · [2u(π − arccos u) + √(1 − u²)] / π.

    >>> float(relu_ntk(1, 1))
    2.0
    """
    norms = np.asarray(norm_product, dtype=np.float64)
    u = np.clip(np.asarray(inner) / norms, -1, 1)
    return norms * (2 * u * (np.pi - np.arccos(u)) + np.sqrt(1 - u**2)) / np.pi


class PointMassNTK:
    """The kernel's max-margin classifier on the whole population, with 1 appended to x.

    Positives are (`margin`, ±1, …, ±1) and the one negative is (−`margin`, 0, …, 0), each with
    `dimension` entries. By symmetry all positives share one dual weight, so
    f = α · E K(·, x⁺) + β · K(·, x⁻) with f = ±1 on the data.
    """

    def __init__(self, dimension: int, margin: float) -> None:
        self.dimension, self.margin = dimension, margin
        gram = [self._kernels(margin, True), self._kernels(-margin, False)]
        self.alpha, self.beta = (float(weight) for weight in np.linalg.solve(gram, [1.0, -1.0]))
        if not self.alpha > 0 > self.beta:
            raise ValueError(
                f"At dimension {dimension} and margin {margin} one class holds no support vector, "
                "so the closed form does not apply."
            )

    def logit(self, first: float, *, rest_positive: bool) -> float:
        """f(first, ±1, …, ±1) if `rest_positive`, and f(first, 0, …, 0) if not."""
        positives, negative = self._kernels(first, rest_positive)
        return self.alpha * positives + self.beta * negative

    def _kernels(self, first: float, rest_positive: bool) -> tuple[float, float]:
        """The mean kernel with the positives, and the kernel with the negative."""
        rest = self.dimension - 1
        signs = rest if rest_positive else 0
        norm = np.sqrt(first**2 + signs + 1)
        agreeing = np.arange(signs + 1)
        with_positives = relu_ntk(
            first * self.margin + 2 * agreeing - signs + 1,
            norm * np.sqrt(self.margin**2 + rest + 1),
        )
        with_negative = relu_ntk(1 - first * self.margin, norm * np.sqrt(self.margin**2 + 1))
        return float(binom.pmf(agreeing, signs, 0.5) @ with_positives), float(with_negative)
