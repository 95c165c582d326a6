"""The metrics by which the benchmarks are scored. Each is from 0 to 1, and higher is better."""

from typing import Any

import numpy as np
import pandas as pd

from biaslab._groups import hits_by_group
from biaslab.metrics._arrays import as_array, as_labels, require_same_order
from biaslab.metrics._predictions import true_and_predicted

__all__ = ["official_score"]

_GROUPED = ("worst_group_accuracy", "tenth_percentile_accuracy")
_METRICS = ("accuracy", "macro_f1", *_GROUPED)


def official_score(metric: str, y_true: Any, y_pred: Any, groups: Any = None) -> float:
    """The score of the labels `y_pred` against `y_true`, under a Corpus's `metric`.

    - `accuracy`: the share of rows that are right.
    - `macro_f1`: the mean F1 of the classes that occur in `y_true`.
    - `worst_group_accuracy`: the lowest accuracy of a group that has rows.
    - `tenth_percentile_accuracy`: the 10th percentile of the groups' accuracies, interpolated.

    `groups` is each row's group, or a bool matrix of rows × groups. Rows with a missing group make
    one group.
    """
    if metric not in _METRICS:
        raise ValueError(f"There is no metric {metric!r}. Choose from {', '.join(_METRICS)}.")
    require_same_order(y_true=y_true, y_pred=y_pred, groups=groups)
    truth, predicted = true_and_predicted(y_true, y_pred)
    if metric == "accuracy":
        return float(np.mean(truth == predicted))
    if metric == "macro_f1":
        return _macro_f1(truth, predicted)
    if groups is None:
        raise ValueError(f"{metric} needs each row's group.")
    accuracies = _group_accuracies(truth == predicted, groups)
    return float(np.percentile(accuracies, 0 if metric == "worst_group_accuracy" else 10))


def _macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """F1 = 2 · hits / (rows of the class + rows predicted as it)."""
    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    actual = np.bincount(codes[: len(truth)], minlength=len(classes))
    hits = np.bincount(codes[: len(truth)], truth == predicted, minlength=len(classes))
    return float(np.mean((2 * hits / np.bincount(codes))[actual > 0]))


def _group_accuracies(right: np.ndarray, groups: Any) -> np.ndarray:
    members = as_array(groups)
    if not (members.ndim == 2 and members.dtype == bool and len(members) == len(right)):
        members, _ = pd.factorize(as_labels(members, "groups", len(right)), use_na_sentinel=False)
    counts, hits = hits_by_group(right, members)
    if not counts.any():
        raise ValueError("No row is in any group.")
    return hits[counts > 0] / counts[counts > 0]
