"""The clock that label noise and 1-SAM share. Plans use it, so it imports nothing."""


def flow_time(
    learning_rate: float, steps: float, *, noise: float = 0.0, radius: float = 0.0
) -> float:
    """The sharpness flow's τ after these steps: η²σ²k/4 for label noise, and ηρ²k/2 for 1-SAM."""
    return steps * learning_rate * (learning_rate * noise**2 / 4 + radius**2 / 2)
