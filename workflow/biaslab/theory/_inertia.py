"""The one constant that turns a step size and a momentum into a second-order flow."""

from biaslab._numeric import require_from_zero


def inertia(learning_rate: float, momentum: float = 0.0, *, nesterov: bool = False) -> float:
    """α in αw″ + w′ + ∇L/(1 − μ) = 0, for the `learning_rate` η and the `momentum` μ.

    It is η(1 + μ)/2(1 − μ) for heavy ball, and so η/2 for GD. `nesterov` has 1 − μ + 2μ² in place
    of 1 + μ. To first order, the limit depends only on κ = α/(1 − μ).

    >>> inertia(0.25, momentum=0.5)
    0.375
    """
    require_from_zero(learning_rate=learning_rate)
    require_from_zero(momentum=momentum, below=1)
    factor = 1 - momentum + 2 * momentum**2 if nesterov else 1 + momentum
    return learning_rate * factor / (2 * (1 - momentum))
