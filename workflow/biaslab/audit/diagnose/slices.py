"""Rank the slices on which a model fails: one class, and one value or range of one column."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import beta, binom

from biaslab.tables.notation import written

_LEAST_GAP = 0.1
_ALPHA = 0.05
_MOST_LEVELS = 50
_FEW_VALUES = 10
_COMMON = 0.1
_MOST_SLICES, _MOST_PER_COLUMN = 10, 2


@dataclass(frozen=True)
class Slice:
    """`members` marks it among all rows. The counts are of the held-out ones."""

    column: str
    value: str
    label: int
    members: np.ndarray
    count: int
    accuracy: float
    class_accuracy: float


def failing_slices(
    table: pd.DataFrame,
    y: np.ndarray,
    correct: np.ndarray,
    held_out: np.ndarray,
    kinds: Mapping[str, str] | None = None,
) -> list[Slice]:
    """Those well under their class's accuracy, beyond chance, by their accuracy's upper bound."""
    kinds = kinds or {}
    classes, labels, hits = int(y.max()) + 1, y[held_out], correct[held_out]
    by_class = np.bincount(labels, hits, classes) / np.bincount(labels, None, classes).clip(1)
    found, tested = list[tuple[Any, ...]](), 0
    for name in table.columns:
        codes, values = _levels(table[name], held_out, kinds.get(name, ""))
        cells, size = codes[held_out] * classes + labels, len(values) * classes
        counts, right = np.bincount(cells, None, size), np.bincount(cells, hits, size)
        usual, tested = np.tile(by_class, len(values)), tested + int((counts > 0).sum())
        for cell in np.flatnonzero((counts > 0) & (right <= counts * (usual - _LEAST_GAP))):
            count, good = int(counts[cell]), right[cell]
            p_value = binom.cdf(good, count, usual[cell])
            if p_value < _ALPHA / tested:
                bound = beta.ppf(0.975, good + 1, count - good)
                found.append((bound, p_value, name, *divmod(int(cell), classes), count, good))
    slices, shown = list[Slice](), Counter[str]()
    for _, p_value, name, level, label, count, good in sorted(found):
        if p_value < _ALPHA / tested and shown[name] < _MOST_PER_COLUMN:
            shown[name] += 1
            codes, values = _levels(table[name], held_out, kinds.get(name, ""))
            members = (codes == level) & (y == label)
            accuracies = float(good / count), float(by_class[label])
            slices.append(Slice(name, values[level], label, members, count, *accuracies))
        if len(slices) == _MOST_SLICES:
            break
    return slices


def _levels(column: pd.Series, held_out: np.ndarray, kind: str) -> tuple[np.ndarray, list[str]]:
    """Numbers are cut at their quartiles. Missing and very common values stand apart."""
    show = partial(written, kind, digits=6)
    counts = (
        column[held_out].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    )
    is_number = column.dtype.kind == "f"
    if is_number and len(counts) > _FEW_VALUES:
        apart = counts.index[counts >= _COMMON * held_out.sum()]
        rest = column[held_out & ~column.isin(apart)].dropna()
        edges = np.unique(np.quantile(rest, [0.25, 0.5, 0.75], method="lower"))
        codes = np.searchsorted(edges, column.to_numpy())
        bounds = rest.groupby(np.searchsorted(edges, rest)).agg(["min", "max"])
        ranges = {
            i: " to ".join(dict.fromkeys(map(show, ends))) for i, *ends in bounds.itertuples()
        }
        names = [ranges.get(index, "") for index in range(len(edges) + 1)]
    else:
        apart, codes, names = counts.index[:_MOST_LEVELS], np.zeros(len(column), int), ["(rare)"]
    own = apart.get_indexer(pd.Index(column))
    codes = np.where(own >= 0, len(names) + own, codes)
    names += [show(value) if is_number else value for value in apart]
    return np.where(column.isna(), len(names), codes), [*names, "(missing)"]
