"""The independent features model (IFM) of Morwani et al. (2023).

Coordinate 1 separates the classes linearly. Each other coordinate separates them too, but not
linearly: it is near 0 for class 0 and near ±1 for class 1.
"""

import numpy as np

from biaslab.data.synthetic.binary_task import draw_splits
from biaslab.data.synthetic.dataset import Dataset

__all__ = ["independent_features", "point_masses"]


def independent_features(
    *,
    dimension: int = 20,
    margin: float = 1.5,
    rows: int = 2000,
    held_out_rows: int = 2000,
    spread: float = 0.5,
    jitter: float = 0.1,
    rotate: bool = False,
    seed: int = 0,
) -> Dataset:
    """x₁ = ±(`margin` + U[0, `spread`]); the rest are (0 or ±1) + U[−`jitter`, `jitter`].

    dimension: the number of coordinates, x₁ included.
    rows, held_out_rows: the size of train, and that of val and of test.
    rotate: applies a random orthogonal map, so that no feature lies along an axis.
    seed: draws the rows and that map.
    """

    def inputs(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shape = (len(y), dimension - 1)
        linear = (2 * y - 1) * (margin + rng.uniform(0, spread, len(y)))
        rest = y[:, None] * rng.choice([-1.0, 1.0], shape) + rng.uniform(-jitter, jitter, shape)
        return np.column_stack([linear, rest])

    data = draw_splits(inputs, rows, held_out_rows, seed)
    return data.rotated(seed) if rotate else data


def point_masses(
    *,
    dimension: int = 100,
    margin: float = 7.0,
    rows: int = 2000,
    held_out_rows: int = 2000,
    seed: int = 0,
) -> Dataset:
    """The IFM with no spread or jitter, on which the lazy-regime theorem is stated.

    `dimension`, `margin`, `rows`, `held_out_rows` and `seed` are as in independent_features.

    >>> train = point_masses(dimension=3, margin=7, rows=10).splits["train"]
    >>> train.x[train.y == 0][0].tolist()
    [-7.0, 0.0, 0.0]
    """
    return independent_features(
        dimension=dimension,
        margin=margin,
        rows=rows,
        held_out_rows=held_out_rows,
        spread=0,
        jitter=0,
        seed=seed,
    )
