"""Where a diagonal linear network ends, after Lyu, Wang, Wang and Zhu (2025).

Up to O(η²), it ends at `methods.entropy_minimiser` of `effective_scale` and `entropy_offset`.
"""

import numpy as np

from biaslab._numeric import require_from_zero, require_positive
from biaslab.data.synthetic.diagonal import DiagonalProblem
from biaslab.theory._inertia import inertia

__all__ = ["effective_scale", "entropy_offset", "escape_steps_per_decade"]


def effective_scale(
    problem: DiagonalProblem,
    gradient_integral: np.ndarray,
    learning_rate: float,
    momentum: float = 0.0,
    *,
    nesterov: bool = False,
) -> np.ndarray:
    """ξ̄ = ξ·exp(−8α ∫g² dt/(1 − μ)²) for each coordinate, where ξ is the `problem`'s scale.

    The `gradient_integral` comes from the finished run, so ξ̄ explains a limit and does not
    forecast it. It holds while no weight crosses zero. α is the inertia of `learning_rate`,
    `momentum` and `nesterov`.
    """
    mass = inertia(learning_rate, momentum, nesterov=nesterov)
    return problem.scale * np.exp(-8 * mass * np.asarray(gradient_integral) / (1 - momentum) ** 2)


def entropy_offset(
    problem: DiagonalProblem,
    learning_rate: float = 0.0,
    momentum: float = 0.0,
    *,
    nesterov: bool = False,
) -> np.ndarray:
    """R = ¼ asinh(s + 4α·g(0)·√(1 + s²)/(1 − μ)), with s = θ(0)/2ξ and g the gradient in θ.

    α is the inertia of `learning_rate`, `momentum` and `nesterov`. Without a step size, R is
    gradient flow's ¼ asinh(s), which is 0 if the `problem` has an unbiased start.
    """
    start = problem.predictor(problem.start) / (2 * problem.scale)
    gradient = problem.residuals(problem.start) @ problem.x / len(problem.y)
    shift = 4 * inertia(learning_rate, momentum, nesterov=nesterov) * gradient / (1 - momentum)
    return np.arcsinh(start + shift * np.hypot(1, start)) / 4


def escape_steps_per_decade(
    problem: DiagonalProblem, learning_rate: float, momentum: float = 0.0, *, nesterov: bool = False
) -> float:
    """The extra steps to leave the saddle at 0 for each tenfold smaller ξ: ln(10)/(2 ln z).

    With the `learning_rate` η, the `momentum` μ and the `problem`'s a = 2η·max|Xᵀy|/n, the fastest
    weight grows by the larger root z of z² − (1 + μ + a)z + μ. For `nesterov` it is that of
    z² − (1 + μ)(1 + a)z + μ(1 + a).
    """
    require_positive(learning_rate=learning_rate)
    require_from_zero(momentum=momentum, below=1)
    a = 2 * learning_rate * abs(problem.y @ problem.x).max() / len(problem.y)
    ahead = momentum * a if nesterov else 0
    growth = np.roots([1, -(1 + momentum + a + ahead), momentum + ahead]).real.max()
    return float(np.log(10) / (2 * np.log(growth))) if a else np.inf
