"""5,000 real MNIST digits, 500 of each class."""

from functools import cache

import numpy as np

from biaslab._seeding import derive_seed
from biaslab.data.synthetic.bundled import digits_file
from biaslab.data.synthetic.dataset import Dataset, Split

__all__ = ["mnist_digits"]

_ROWS_PER_CLASS = {"train": slice(0, 350), "val": slice(350, 400), "test": slice(400, 500)}


def mnist_digits(*, pool: int = 1, seed: int = 0) -> Dataset:
    """A stratified split of 3,500 / 500 / 1,000 rows, drawn from `seed`, with pixels in [0, 1].

    `pool` averages blocks of pool × pool pixels and multiplies them by `pool`, which keeps an
    image's norm, and so the learning rate, about the same.
    """
    table = digits_table().astype(np.float32)
    x, y = table[:, :-1] / 255, table[:, -1].astype(np.int64)
    side = 28 // pool
    x = pool * x.reshape(-1, side, pool, side, pool).mean(axis=(2, 4)).reshape(len(x), -1)
    rng = np.random.default_rng(derive_seed(seed, "digits"))
    by_class = [rng.permutation(np.flatnonzero(y == digit)) for digit in range(10)]
    splits = {}
    for name, part in _ROWS_PER_CLASS.items():
        rows = rng.permutation(np.concatenate([rows[part] for rows in by_class]))
        splits[name] = Split(x[rows], y[rows])
    return Dataset(splits, image_shape=(side, side))


@cache
def digits_table() -> np.ndarray:
    """A row for each image: its 784 pixels, then its digit."""
    return np.loadtxt(digits_file(), delimiter=",", dtype=np.uint8)
