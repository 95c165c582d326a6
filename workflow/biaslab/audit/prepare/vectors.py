"""Open and check a user's array of features."""

from pathlib import Path

import numpy as np

from biaslab._errors import UserError

MAX_WIDTH = 20_000
MAX_NUMBERS = 500_000_000


def open_vectors(path: str | Path) -> np.ndarray:
    """A memory-mapped n × d array. Objects are refused, since loading them would unpickle."""
    try:
        vectors = np.lib.format.open_memmap(path, "r")
    except FileNotFoundError:
        raise UserError(f"The features {path} do not exist. Check the path.") from None
    except (OSError, ValueError, EOFError):
        raise UserError(
            f"{path} is not a whole .npy file of numbers, and pickles are never loaded. "
            "Save one n × d array of floats with numpy.save."
        ) from None
    check_vectors(vectors, str(path))
    return vectors


def check_vectors(vectors: np.ndarray, origin: str) -> None:
    if vectors.ndim != 2 or not vectors.shape[1] or vectors.dtype.kind not in "fiub":
        raise UserError(
            f"{origin} must be an n × d array of numbers, not {vectors.dtype} of shape "
            f"{vectors.shape}. Give one row of features for each example."
        )
    if vectors.shape[1] > MAX_WIDTH or vectors.size > MAX_NUMBERS:
        raise UserError(
            f"{origin} is {len(vectors):,} × {vectors.shape[1]:,}, and the limits are "
            f"{MAX_WIDTH:,} features and {MAX_NUMBERS:,} numbers. Use fewer rows or features."
        )
    largest = np.finfo(np.float32).max
    for start in range(0, len(vectors), 4096):
        if len(bad := np.flatnonzero(~(np.abs(vectors[start : start + 4096]) <= largest).all(1))):
            raise UserError(
                f"{origin} holds NaN or infinite values, first in row {start + bad[0] + 1}. "
                "Fill them in, or remove those rows."
            )
