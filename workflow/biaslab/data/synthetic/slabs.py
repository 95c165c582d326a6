"""The slab data of Shah et al. (2020): the classes alternate along each coordinate."""

import numpy as np

from biaslab.data.synthetic.binary_task import draw_splits
from biaslab.data.synthetic.dataset import Dataset

__all__ = ["slab_set"]

_MARGIN = 0.1

# For each number of slabs and each class: the chance of each distance from the middle slab.
_SLAB_CHANCES = {
    3: ({0: 1.0}, {1: 1.0}),
    5: ({0: 3 / 4, 2: 1 / 4}, {1: 1.0}),
    7: ({0: 1 / 2, 2: 1 / 2}, {1: 7 / 8, 3: 1 / 8}),
}


def slab_set(
    *,
    simple_slabs: int = 2,
    complex_slabs: int = 5,
    noise: float = 0.0,
    dimension: int = 20,
    rows: int = 20_000,
    held_out_rows: int = 2000,
    rotate: bool = True,
    seed: int = 0,
) -> Dataset:
    """One simple coordinate and `dimension` − 1 complex ones, each in [−1, 1].

    simple_slabs, complex_slabs: 2, 3, 5 or 7. Two slabs make a linear coordinate, so LMS-5 is
        (2, 5) and MS-(5,7) is (5, 7).
    noise: the share of rows whose simple coordinate is redrawn from U[−0.1, 0.1].
    rows, held_out_rows, rotate, seed: as in independent_features.
    """

    def inputs(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        counts = [simple_slabs] + [complex_slabs] * (dimension - 1)
        x = np.column_stack([_coordinate(count, y, rng) for count in counts])
        noisy = rng.random(len(y)) < noise
        x[noisy, 0] = rng.uniform(-_MARGIN, _MARGIN, noisy.sum())
        return x

    data = draw_splits(inputs, rows, held_out_rows, seed)
    return data.rotated(seed) if rotate else data


def _coordinate(slabs: int, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if slabs == 2:
        return (2 * y - 1) * rng.uniform(_MARGIN, 1, len(y))
    if slabs not in _SLAB_CHANCES:
        raise ValueError(f"A coordinate has 2, 3, 5 or 7 slabs, not {slabs}.")
    width = (2 - 2 * (slabs - 1) * _MARGIN) / slabs
    distances = [
        rng.choice(list(chances), len(y), p=list(chances.values()))
        for chances in _SLAB_CHANCES[slabs]
    ]
    slab = np.choose(y, distances) * rng.choice([-1, 1], len(y))
    return slab * (width + 2 * _MARGIN) + rng.uniform(-width / 2, width / 2, len(y))
