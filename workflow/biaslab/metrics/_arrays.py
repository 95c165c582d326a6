"""Accept arrays in the forms that people have them."""

from itertools import combinations
from typing import Any

import numpy as np

from biaslab._numeric import to_numpy


def as_array(values: Any) -> np.ndarray:
    """Each value keeps its type, where numpy would turn a NaN among strings into "nan"."""
    array = to_numpy(values)
    is_cast = array.dtype.kind in "US" and not isinstance(values, np.ndarray)
    return np.array(values, object) if is_cast else array


def require_same_order(**columns: Any) -> None:
    """Rows are matched by position. Aligning would be a guess, as one index may be a fresh one."""
    indexes = [(name, each.index) for name, each in columns.items() if hasattr(each, "iloc")]
    for (first, one), (second, other) in combinations(indexes, 2):
        if len(one) == len(other) and not one.equals(other) and set(one) == set(other):
            raise ValueError(
                f"{first} and {second} have the same index in different orders. Pass "
                f"{second}.loc[{first}.index] to match rows by index, or {second}.to_numpy() to "
                "match them by position."
            )


def as_labels(values: Any, name: str, rows: int | None = None) -> np.ndarray:
    """One label per row, of any type."""
    labels = as_array(values)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or rows not in (None, len(labels)):
        expected = "" if rows is None else f" ({rows} in all)"
        raise ValueError(f"{name} must hold one label per row{expected}, not shape {labels.shape}.")
    return labels
