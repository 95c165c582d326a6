"""An easy pair of digits above a hard pair. Either half alone gives the label."""

from collections.abc import Sequence

import numpy as np

from biaslab._seeding import derive_seed
from biaslab.data.synthetic.dataset import Dataset, Split
from biaslab.data.synthetic.digits import mnist_digits

__all__ = ["digit_collage"]


def digit_collage(
    *,
    easy: Sequence[int] = (0, 1),
    hard: Sequence[int] = (4, 9),
    rows: int = 4000,
    held_out_rows: int = 2000,
    pool: int = 2,
    seed: int = 0,
) -> Dataset:
    """Class c shows digit `easy[c]` above digit `hard[c]`. No digit appears in two splits.

    rows, held_out_rows: the size of train, and that of val and of test.
    pool, seed: as in mnist_digits.
    """
    digits = mnist_digits(pool=pool, seed=seed)
    side = 28 // pool
    splits = {}
    for name, source in digits.splits.items():
        rng = np.random.default_rng(derive_seed(seed, f"collage {name}"))
        count = rows if name == "train" else held_out_rows
        y = rng.permutation(np.arange(count, dtype=np.int64) % 2)
        halves = []
        for pair in (easy, hard):
            picks = [rng.choice(np.flatnonzero(source.y == digit), count) for digit in pair]
            halves.append(source.x[np.choose(y, picks)])
        splits[name] = Split(np.hstack(halves), y)
    top_half = np.eye(2 * side**2, side**2, dtype=np.float32)
    return Dataset(splits, simple=top_half, image_shape=(2 * side, side))
