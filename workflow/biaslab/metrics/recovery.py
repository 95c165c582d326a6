"""How far an estimate is from the truth, and in which directions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from biaslab._numeric import finite_floats
from biaslab.metrics._arrays import require_same_order

__all__ = ["SignalParts", "recovery_error", "signal_parts"]


def recovery_error(estimate: Any, truth: Any, *, relative: bool = False) -> float:
    """The l2 or Frobenius distance from `estimate` to `truth`. It is not squared.

    `relative` divides it by the truth's norm. In sensing the estimate is UUᵀ, not U.
    """
    require_same_order(estimate=estimate, truth=truth)
    estimate, truth = finite_floats(estimate, "estimate"), finite_floats(truth, "truth")
    if estimate.squeeze().shape != truth.squeeze().shape:
        raise ValueError(
            f"estimate and truth must have one shape, not {estimate.shape} and {truth.shape}."
        )
    distance = _norm(estimate.squeeze() - truth.squeeze())
    if relative and not truth.any():
        raise ValueError("truth is all zeros, so it has no relative error. Use relative=False.")
    return distance / _norm(truth) if relative else distance


@dataclass(frozen=True, eq=False)
class SignalParts:
    """U = U*Rᵀ + V*Qᵀ + E, where R is `invariant`, Q is `spurious` and E is the `rest`."""

    invariant: np.ndarray
    spurious: np.ndarray
    rest: np.ndarray


def signal_parts(factor: Any, invariant_basis: Any, spurious_basis: Any) -> SignalParts:
    """Split the `factor` U over `invariant_basis` U* and `spurious_basis` V*, by least squares.

    For orthogonal subspaces that gives R = UᵀU* and Q = UᵀV*. Where they overlap, those plain
    projections would show a Q even at a perfect solution.
    """
    factor = finite_floats(factor, "factor", (None, None))
    invariant = finite_floats(invariant_basis, "invariant_basis", (len(factor), None))
    both = np.c_[invariant, finite_floats(spurious_basis, "spurious_basis", (len(factor), None))]
    parts, rank = np.linalg.lstsq(both, factor)[0], invariant.shape[1]
    return SignalParts(parts[:rank].T, parts[rank:].T, factor - both @ parts)


def _norm(values: np.ndarray) -> float:
    """Scaled first, so that the squares neither overflow nor vanish."""
    size = abs(values).max(initial=0)
    return float(size and size * np.linalg.norm(values.ravel() / size))
