"""numpy generators, so that every back end and device sees the same draws."""

import numpy as np

from biaslab._seeding import derive_seed


def stream(seed: int, purpose: str) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(derive_seed(seed, purpose)))
