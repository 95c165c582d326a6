"""The principal axes of dense or sparse rows."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

_MOST_ROWS = 5000


def principal_axes(matrix: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """Orthonormal columns along which a sample of the rows varies independently, most first."""
    rows = matrix[np.sort(rng.permutation(matrix.shape[0])[:_MOST_ROWS])]
    if not sparse.issparse(rows):
        rows = rows - rows.mean(0)
    # Sparse rows cannot be centred, so their mean takes up one more axis, and goes afterwards.
    wanted = min(count + 1, *rows.shape)
    span = randomized_svd(rows, wanted, random_state=int(rng.integers(2**32)))[2].T
    inside = rows @ span
    turn = np.linalg.svd(inside - inside.mean(0), full_matrices=False)[2].T
    return (span @ turn)[:, :count]
