"""The unit of Gaussian noise, shared by training and by scoring."""

from torch import Tensor


def noise_unit(x: Tensor) -> Tensor:
    """s, the root mean variance of the features. Noise levels are multiples of it."""
    return x.var(0, correction=0).mean().sqrt()
