"""The one constant that turns a step size and a momentum into a second-order flow."""

from biaslab._numeric import require_from_zero


def inertia(learning_rate: float, momentum: float = 0.0, *, nesterov: bool = False) -> float:
    """α in αw″ + w′ + ∇L/(1 − μ) = 0. GD is heavy ball with μ = 0, so it has α = η/2.

    To first order, the limit depends only on κ = α/(1 − μ).
    """
    require_from_zero(learning_rate=learning_rate)
    require_from_zero(momentum=momentum, below=1)
    factor = 1 - momentum + 2 * momentum**2 if nesterov else 1 + momentum
    return learning_rate * factor / (2 * (1 - momentum))
