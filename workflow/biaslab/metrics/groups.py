"""Accuracy by group: the worst one, each with its interval, and means at a named mix.

`groups` gives each row's group, as labels of any type or as several columns of them. Groups that
overlap are a boolean matrix or data frame, with one column for each group.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from biaslab._groups import hits_by_group
from biaslab.metrics._arrays import as_array, require_same_order
from biaslab.metrics._predictions import true_and_predicted

__all__ = [
    "GroupAccuracy",
    "accuracy_at_test_mix",
    "accuracy_at_training_mix",
    "group_accuracies",
    "worst_group_accuracy",
]


@dataclass(frozen=True)
class GroupAccuracy:
    """A `group`'s `count` of rows, and its `accuracy` with Wilson's interval, `low` to `high`."""

    group: Any
    count: int
    accuracy: float
    low: float
    high: float


def worst_group_accuracy(y_true: Any, y_pred: Any, groups: Any) -> float:
    """The lowest accuracy of `y_pred` against `y_true` in any of the `groups`, from 0 to 1.

    Every group counts, however small. `group_accuracies` shows how sure each value is.

    >>> worst_group_accuracy([0, 0, 1, 1], [0, 0, 1, 0], ["a", "a", "b", "b"])
    0.5
    """
    return min(each.accuracy for each in group_accuracies(y_true, y_pred, groups))


def group_accuracies(
    y_true: Any, y_pred: Any, groups: Any, *, confidence: float = 0.95
) -> list[GroupAccuracy]:
    """The accuracy of `y_pred` against `y_true` in each of the `groups` that has rows.

    They come sorted, or in the order of the columns. The intervals have that `confidence`.
    """
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    require_same_order(y_true=y_true, y_pred=y_pred, groups=groups)
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    found = []
    for group, count, hits in _tally(groups, _correct(y_true, y_pred)):
        centre = (hits + z**2 / 2) / (count + z**2)
        half = z * (hits * (count - hits) / count + z**2 / 4) ** 0.5 / (count + z**2)
        low, high = max(centre - half, 0.0), min(centre + half, 1.0)
        found.append(GroupAccuracy(group, count, hits / count, low, high))
    return found


def accuracy_at_test_mix(y_true: Any, y_pred: Any) -> float:
    """The accuracy of `y_pred` against `y_true`, which weights each group by its share of them."""
    return float(_correct(y_true, y_pred).mean())


def accuracy_at_training_mix(y_true: Any, y_pred: Any, groups: Any, training_groups: Any) -> float:
    """The accuracies of `y_pred` against `y_true` in the `groups`, at the `training_groups`' mix.

    This estimates accuracy in distribution from a test set that was balanced on purpose.
    """
    if _overlap(groups) or _overlap(training_groups):
        raise ValueError("Groups that overlap have no mix. Give each row exactly one group.")
    accuracy = {each.group: each.accuracy for each in group_accuracies(y_true, y_pred, groups)}
    rows = len(training_groups)
    counts = {group: count for group, count, _ in _tally(training_groups, np.ones(rows, bool))}
    if unseen := [group for group in counts if group not in accuracy]:
        raise ValueError(
            f"The training group {unseen[0]!r} has no test rows, so its accuracy is unknown."
        )
    return sum(accuracy[group] * count for group, count in counts.items()) / rows


def _correct(y_true: Any, y_pred: Any) -> np.ndarray:
    truth, predicted = true_and_predicted(y_true, y_pred)
    return np.asarray(truth == predicted)


def _overlap(groups: Any) -> bool:
    table = as_array(groups)
    is_table = table.ndim == 2 and table.shape[1] > 1 and not _holds_tuples(groups)
    return is_table and pd.api.types.infer_dtype(table.ravel()) == "boolean"


def _holds_tuples(groups: Any) -> bool:
    return isinstance(groups, list | tuple) and bool(groups) and isinstance(groups[0], tuple)


def _tally(groups: Any, correct: np.ndarray) -> list[tuple[Any, int, int]]:
    """Each group that has rows, with their number and how many are correct."""
    table = as_array(groups)
    if table.ndim not in (1, 2) or len(table) != len(correct):
        raise ValueError(
            f"groups must have one entry per row ({len(correct)} in all), not shape {table.shape}."
        )
    if _overlap(groups):
        names = list(getattr(groups, "columns", range(table.shape[1])))
        counts, hits = hits_by_group(correct, table.astype(bool))
        if not counts.any():
            raise ValueError("No row belongs to any group.")
    else:
        codes, names = _codes(groups, table)
        counts, hits = hits_by_group(correct, codes)
    return [(g, int(n), int(k)) for g, n, k in zip(names, counts, hits, strict=True) if n]


def _codes(groups: Any, table: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Rows with a missing group make the group None."""
    if table.ndim == 2 and table.shape[1] > 1:
        if table.dtype.kind in "iuf" and np.isin(table, (0, 1)).all() and not _holds_tuples(groups):
            raise ValueError(
                "groups has several columns of 0 and 1. If each column is a group, pass them as "
                "booleans. If they are attributes to combine, pass a list of one tuple per row."
            )
        rows = groups if _holds_tuples(groups) else table.tolist()
        labels = pd.Series([tuple(None if pd.isna(v) else v for v in row) for row in rows])
    else:
        labels = pd.Series(table.ravel())
    codes, names = pd.factorize(labels)
    found = names.tolist()
    try:
        order = sorted(range(len(found)), key=found.__getitem__)
    except TypeError:
        order = list(range(len(found)))
    ranks = np.append(np.argsort(order), len(found)).astype(np.int64)
    return ranks[codes], [found[index] for index in order] + [None] * bool((codes < 0).any())
