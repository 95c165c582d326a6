"""What HeteroSGD does for orthogonal subspaces. μ is the spurious mean and M the heterogeneity."""

import numpy as np

from biaslab._numeric import (
    finite_floats,
    require_choice,
    require_counts,
    require_from_zero,
    require_positive,
)
from biaslab.data.synthetic.sensing import LAWS, SensingProblem

__all__ = [
    "critical_heterogeneity",
    "critical_learning_rate",
    "noise_floor",
    "scalar_path",
    "spurious_growth_rate",
    "spurious_level",
]


def spurious_growth_rate(
    learning_rate: float, heterogeneity: float, spurious_mean: float = 1.0, law: str = "two_point"
) -> float:
    """λ = E log |1 + ηs| per step. A small spurious part dies out exactly when λ < 0.

    η is the `learning_rate`. `heterogeneity`, `spurious_mean` and `law` draw s: see SensingProblem.
    """
    _check(learning_rate, heterogeneity, spurious_mean, law)
    ends = 1 + learning_rate * (spurious_mean + np.array([-1.0, 1.0]) * heterogeneity)
    with np.errstate(divide="ignore"):
        if law != "interval" or heterogeneity == 0:
            return float(np.log(abs(ends)).mean())
    integrals = ends * (np.log(np.where(ends == 0, 1, abs(ends))) - 1)
    return float((integrals[1] - integrals[0]) / (ends[1] - ends[0]))


def critical_heterogeneity(
    learning_rate: float, spurious_mean: float = 1.0, law: str = "two_point"
) -> float:
    """The smallest M with λ = 0: √(μ² + 2μ/η), or a larger one for the interval `law`.

    η is the `learning_rate` and μ the `spurious_mean`. It is 0 if μ ≤ 0, since UUᵀ cannot fit a
    negative part, and infinite if no M will do.

    >>> critical_heterogeneity(0.25)
    3.0
    """
    from scipy.optimize import brentq

    _check(learning_rate, 0, spurious_mean, law)
    if spurious_mean <= 0:
        return 0.0
    if law != "interval":
        return float(np.sqrt(spurious_mean**2 + 2 * spurious_mean / learning_rate))

    def rate(heterogeneity: float) -> float:
        return spurious_growth_rate(learning_rate, heterogeneity, spurious_mean, law)

    # λ falls until M is about this large.
    lowest = 1.1997 * (1 / learning_rate + spurious_mean)
    return float(brentq(rate, 0, lowest)) if rate(lowest) < 0 else np.inf


def critical_learning_rate(heterogeneity: float, spurious_mean: float = 1.0) -> float:
    """η = 2μ/(M² − μ²), above which the two-point law suppresses the spurious part.

    M is the `heterogeneity` and μ the `spurious_mean`.
    """
    _check(1, heterogeneity, spurious_mean, "two_point")
    if spurious_mean <= 0:
        return 0.0
    excess = heterogeneity**2 - spurious_mean**2
    return 2 * spurious_mean / excess if excess > 0 else np.inf


def spurious_level(
    learning_rate: float, heterogeneity: float, spurious_mean: float = 1.0, law: str = "two_point"
) -> float:
    """The time average of q² below the threshold, to first order in η: μ − η·Var(s)/2.

    `learning_rate`, `heterogeneity`, `spurious_mean` and `law` are as in spurious_growth_rate.
    """
    _check(learning_rate, heterogeneity, spurious_mean, law)
    return max(0.0, spurious_mean - learning_rate * _variance(heterogeneity, law) / 2)


def noise_floor(
    problem: SensingProblem, learning_rate: float, batch_size: int, *, pooled: bool = False
) -> float:
    """The error that finite batches leave: HeteroSGD's from A*, or if `pooled`, PooledSGD's.

    It is √(η(d − 1)·k·v/((2 − η)m)) for the `learning_rate` η and the `batch_size` m, where the
    `problem`'s fit has rank k and residuals of variance v. PooledSGD's target is the mean signal.
    """
    require_positive(learning_rate=learning_rate)
    require_counts(batch_size=batch_size)
    if problem.measurement != "gaussian" or problem.x is not None:
        raise ValueError("The noise floor is derived for new Gaussian measurements at every step.")
    if pooled and problem.spurious_mean <= 0:
        raise ValueError("The pooled noise floor needs a spurious_mean above 0, which UUᵀ can fit.")
    (dimension, invariant), spurious = (
        problem.invariant_basis.shape,
        problem.spurious_basis.shape[1],
    )
    unfitted = _variance(problem.heterogeneity, problem.law)
    unfitted += 0 if pooled else problem.spurious_mean**2
    variance = spurious * unfitted + problem.noise**2
    energy = learning_rate * (dimension - 1) * (invariant + pooled * spurious) * variance
    return (energy / ((2 - learning_rate) * batch_size)) ** 0.5 if learning_rate < 2 else np.inf


def scalar_path(start: float, learning_rate: float, strengths: np.ndarray) -> np.ndarray:
    """q ← q(1 + η(s − q²)) from `start`: one direction of U at an infinite batch size.

    η is the `learning_rate`, and s each of `strengths` in turn: an eigenvalue of A* for an
    invariant direction, and 0 for one that carries no signal.
    """
    path = [np.float64(start)]
    with np.errstate(over="ignore", invalid="ignore"):
        for strength in strengths:
            path.append(path[-1] * (1 + learning_rate * (strength - path[-1] ** 2)))
    return np.array(path)


def _check(learning_rate: float, heterogeneity: float, spurious_mean: float, law: str) -> None:
    require_positive(learning_rate=learning_rate)
    require_from_zero(heterogeneity=heterogeneity)
    finite_floats(spurious_mean, "spurious_mean", ())
    require_choice("law", law, LAWS)


def _variance(heterogeneity: float, law: str) -> float:
    return heterogeneity**2 / (3 if law == "interval" else 1)
