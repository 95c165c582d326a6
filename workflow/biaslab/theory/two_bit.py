"""Closed forms for ERM on the two-bit data, with the linear CNN and the whole population."""

import math
from collections.abc import Sequence
from statistics import fmean

__all__ = ["two_bit_limits", "two_bit_speed_ratio"]


def two_bit_limits(alpha: float, betas: Sequence[float]) -> tuple[float, float]:
    """Where ERM takes (γ_inv, γ_spu): each bit's log odds, ln((1 − rate) / rate).

    The invariant bit's flip rate is `alpha`, and the spurious bit's is the mean of `betas`.
    """
    rates = alpha, fmean(betas)
    if not all(0 < rate < 1 for rate in rates):
        raise ValueError("A bit that is never flipped, or always, has no finite limit.")
    invariant, spurious = (math.log((1 - rate) / rate) for rate in rates)
    return invariant, spurious


def two_bit_speed_ratio(alpha: float, betas: Sequence[float]) -> float:
    """How much faster γ_spu grows than γ_inv in ERM's first step: (1 − 2β̄) / (1 − 2α).

    α is `alpha`, and β̄ the mean of `betas`.

    >>> two_bit_speed_ratio(0.25, [0.125, 0.125])
    1.5
    """
    if alpha == 0.5:
        raise ValueError("At alpha = 0.5 the invariant bit says nothing, and does not grow.")
    return (1 - 2 * fmean(betas)) / (1 - 2 * alpha)
