"""Test-time damage to inputs. Level 0 is no damage; images are flat rows with a known shape."""

import torch
from torch import Tensor

from biaslab.models._random import generator


def gaussian_noise(x: Tensor, sigma: float, seed: int) -> Tensor:
    return x + sigma * torch.randn(x.shape, generator=generator(seed, "gaussian")).to(x)


def impulse_noise(x: Tensor, share: float, seed: int) -> Tensor:
    """Turn a share of the pixels black or white, with equal chances."""
    draws = torch.rand(x.shape, generator=generator(seed, "impulse")).to(x)
    return torch.where(draws < share, torch.where(draws < share / 2, x.min(), x.max()), x)


def blur(x: Tensor, sigma: float, shape: tuple[int, int]) -> Tensor:
    """A Gaussian filter of `sigma` pixels, renormalised at the borders."""
    if sigma == 0:
        return x

    def smoother(size: int) -> Tensor:
        position = torch.arange(size).to(x)
        return (-((position[:, None] - position) ** 2) / (2 * sigma**2)).softmax(1)

    return (smoother(shape[0]) @ x.unflatten(1, shape) @ smoother(shape[1]).T).flatten(1)
