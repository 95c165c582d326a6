"""How sharp a two-layer network is, and how alike its neurons are."""

from typing import Any

import numpy as np

from biaslab._numeric import finite_floats
from biaslab.data.synthetic.two_layer import TwoLayerProblem
from biaslab.models._activations import ACTIVATIONS

__all__ = [
    "distinct_neurons",
    "hessian_trace",
    "neuron_spread",
    "sharpness",
    "singular_value_ratio",
]


def sharpness(problem: TwoLayerProblem, weights: Any) -> float:
    """S = (1/n) Σᵢ ‖∇f(xᵢ)‖² at `weights`: the trace of the `problem`'s Hessian at zero loss."""
    derivatives = ACTIVATIONS[problem.activation].first(_features(problem, weights))
    return float(np.mean(problem.second_layer**2 @ derivatives**2 * np.square(problem.x).sum(1)))


def hessian_trace(problem: TwoLayerProblem, weights: Any) -> float:
    """The trace of the `problem`'s Hessian at any `weights`: S plus the residuals' term."""
    curvatures = problem.second_layer @ ACTIVATIONS[problem.activation].second(
        _features(problem, weights)
    )
    off_manifold = np.mean(problem.residuals(weights) * curvatures * np.square(problem.x).sum(1))
    return sharpness(problem, weights) + float(off_manifold)


def singular_value_ratio(matrix: Any) -> float:
    """σ₂/σ₁ of `matrix`, which is 0 at rank one or below."""
    values = np.linalg.svd(finite_floats(matrix, "matrix", (None, None)), compute_uv=False)
    return float(values[1] / values[0]) if len(values) > 1 and values[0] else 0.0


def neuron_spread(features: Any) -> float:
    """‖Z − its mean over neurons‖, where the `features` Z have a row per neuron."""
    z = finite_floats(features, "features", (None, None))
    return float(np.linalg.norm(z - z.mean(0)))


def distinct_neurons(features: Any, tolerance: float = 0.02) -> int:
    """The clusters among the rows of `features`, linking those within `tolerance` everywhere."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import cdist

    z = finite_floats(features, "features", (None, None))
    return int(connected_components(cdist(z, z, "chebyshev") <= tolerance)[0])


def _features(problem: TwoLayerProblem, weights: Any) -> np.ndarray:
    return problem.features(finite_floats(weights, "weights", problem.start.shape))
