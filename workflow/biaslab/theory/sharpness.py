"""The flattest two-layer network that fits, and how fast training approaches it.

These hold for linearly independent inputs, and activations with φ′ > 0 and φ‴ > 0.
"""

from collections.abc import Callable

import numpy as np

from biaslab._numeric import require_from_zero
from biaslab.data.synthetic.two_layer import TwoLayerProblem
from biaslab.models._activations import ACTIVATIONS, Activation

__all__ = [
    "collapse_rate",
    "collapse_stability",
    "flattest_weights",
    "has_flattest_solution",
    "largest_stable_step",
]


def has_flattest_solution(problem: TwoLayerProblem) -> bool:
    """Whether the closed forms of sharpness apply to the `problem`."""
    is_admissible = ACTIVATIONS[problem.activation].third is not None
    return is_admissible and problem.has_independent_inputs and bool(problem.second_layer.all())


def flattest_weights(problem: TwoLayerProblem) -> np.ndarray:
    """The W of least sharpness at zero loss. Off the inputs' span it is the `problem`'s start.

    Its features Z have aⱼφ″(Zⱼᵢ) = cᵢ for every neuron j. For a second layer of ones that makes
    all neurons equal, at φ⁻¹(yᵢ/m).
    """
    phi, a = _checked(problem), problem.second_layer[:, None]

    def features(curvatures: np.ndarray) -> np.ndarray:
        return _invert(phi.second, curvatures / a)

    if (a == 1).all():
        z = _shared_features(problem)
    else:
        z = features(_invert(lambda c: (a * phi.value(features(c))).sum(0), problem.y))
    return problem.start + (z - problem.features(problem.start)) @ np.linalg.pinv(problem.x).T


def collapse_rate(problem: TwoLayerProblem) -> float:
    """κ, where the neurons' spread falls as exp(−κτ) near the end of the sharpness flow.

    It is the smallest eigenvalue of K·diag(h), with K = XXᵀ and hᵢ = 2‖xᵢ‖²φ′(νᵢ)φ‴(νᵢ)/n at the
    `problem`'s shared pre-activations ν. Shrinking the spread by a factor ε takes τ = ln(1/ε)/κ.
    """
    root = np.sqrt(_flatness_curvature(problem, _shared_features(problem)))
    return float(np.linalg.eigvalsh(root[:, None] * (problem.x @ problem.x.T) * root)[0])


def collapse_stability(
    problem: TwoLayerProblem, learning_rate: float, noise: float, weight_decay: float
) -> float:
    """Positive exactly when equal neurons are locally stable under weight decay, for small λ and η.

    It is the smallest eigenvalue of λ[K⁻¹ − diag((K⁻¹ν)·φ″(ν)/φ′(ν))] + ησ²·diag(h)/4, for the
    `weight_decay` λ, `learning_rate` η and label `noise` σ. See collapse_rate for the `problem`'s
    K, ν and h.
    """
    require_from_zero(learning_rate=learning_rate, noise=noise, weight_decay=weight_decay)
    phi, shared = _checked(problem), _shared_features(problem)
    inverse = np.linalg.inv(problem.x @ problem.x.T)
    decay = inverse - np.diag(inverse @ shared * phi.second(shared) / phi.first(shared))
    flatness = np.diag(_flatness_curvature(problem, shared))
    matrix = weight_decay * decay + learning_rate * noise**2 / 4 * flatness
    return float(np.linalg.eigvalsh(matrix)[0])


def largest_stable_step(problem: TwoLayerProblem, weights: np.ndarray) -> float:
    """2/max ‖∇f(xᵢ)‖² at `weights`: roughly the η beyond which SGD blows up, on any `problem`."""
    derivatives = ACTIVATIONS[problem.activation].first(problem.features(weights))
    largest = (problem.second_layer**2 @ derivatives**2 * np.square(problem.x).sum(1)).max()
    return float(2 / largest) if largest else np.inf


def _checked(problem: TwoLayerProblem) -> Activation:
    if not has_flattest_solution(problem):
        raise ValueError(
            "The closed form needs linearly independent inputs, no zero in the second layer, and "
            "the cubic, quintic or sinh activation."
        )
    return ACTIVATIONS[problem.activation]


def _shared_features(problem: TwoLayerProblem) -> np.ndarray:
    if (problem.second_layer != 1).any():
        raise ValueError("This closed form needs a second layer of ones.")
    return _invert(_checked(problem).value, problem.y / len(problem.start))


def _flatness_curvature(problem: TwoLayerProblem, shared: np.ndarray) -> np.ndarray:
    phi = _checked(problem)
    assert phi.third is not None
    return 2 / len(shared) * np.square(problem.x).sum(1) * phi.first(shared) * phi.third(shared)


def _invert(function: Callable[[np.ndarray], np.ndarray], targets: np.ndarray) -> np.ndarray:
    """Solve function(z) = targets, entry by entry, for an odd and increasing function."""
    size, high = abs(targets), np.ones_like(targets)
    while (short := function(high) < size).any():
        high = np.where(short, 2 * high, high)
    low = np.zeros_like(high)
    for _ in range(56):
        middle = (low + high) / 2
        short = function(middle) < size
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.sign(targets) * (low + high) / 2
