"""The clock that label noise and 1-SAM share. Plans use it, so it imports nothing."""


def flow_time(
    learning_rate: float, steps: float, *, noise: float = 0.0, radius: float = 0.0
) -> float:
    """The sharpness flow's τ after k `steps` at the `learning_rate` η.

    It is η²σ²k/4 for the label `noise` σ, and ηρ²k/2 for 1-SAM's `radius` ρ.

    >>> flow_time(0.5, 1600, noise=1.0)
    100.0
    """
    return steps * learning_rate * (learning_rate * noise**2 / 4 + radius**2 / 2)
