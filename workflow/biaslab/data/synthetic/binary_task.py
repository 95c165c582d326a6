"""Draw the splits of a binary task whose first coordinate is the simple feature."""

from collections.abc import Callable

import numpy as np

from biaslab._seeding import derive_seed
from biaslab.data.synthetic.dataset import Dataset, Split


def draw_splits(
    inputs_given_labels: Callable[[np.ndarray, np.random.Generator], np.ndarray],
    rows: int,
    held_out_rows: int,
    seed: int,
) -> Dataset:
    splits = {}
    for name, count in {"train": rows, "val": held_out_rows, "test": held_out_rows}.items():
        rng = np.random.default_rng(derive_seed(seed, name))
        y = rng.permutation(np.arange(count, dtype=np.int64) % 2)
        splits[name] = Split(inputs_given_labels(y, rng).astype(np.float32), y)
    return Dataset(splits, simple=np.eye(splits["train"].x.shape[1], 1, dtype=np.float32))
