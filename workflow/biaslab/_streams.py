"""numpy generators, so that every back end and device sees the same draws."""

from numbers import Integral

import numpy as np

from biaslab._seeding import derive_seed


def stream(seed: int, purpose: str) -> np.random.Generator:
    if not isinstance(seed, Integral):
        raise ValueError(f"seed must be a whole number, not {seed!r}.")
    return np.random.Generator(np.random.SFC64(derive_seed(seed, purpose)))
