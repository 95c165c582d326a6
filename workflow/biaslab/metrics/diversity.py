"""How differently two models behave on the same rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from biaslab.metrics._arrays import as_labels, require_same_order
from biaslab.metrics._predictions import true_and_predicted
from biaslab.models._any_model import as_floats

__all__ = ["MistakeDiversity", "logit_correlation", "mistake_diversity"]

_FEWEST_ROWS_PER_CLASS = 10


@dataclass(frozen=True)
class MistakeDiversity:
    """Read `value` beside the counts: over a handful of errors it means little.

    `first_errors` and `second_errors` count each model's, and `shared_errors` those of both.
    """

    value: float
    first_errors: int
    second_errors: int
    shared_errors: int


def mistake_diversity(y_true: Any, first_pred: Any, second_pred: Any) -> MistakeDiversity:
    """100 · (1 − shared errors / the smaller error count), or NaN if a model makes no error.

    `first_pred` and `second_pred` are two models' predictions of `y_true`.

    >>> mistake_diversity([0, 0, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0]).value
    50.0
    """
    require_same_order(first_pred=first_pred, second_pred=second_pred)
    first = np.not_equal(*true_and_predicted(y_true, first_pred, "first_pred"))
    second = np.not_equal(*true_and_predicted(y_true, second_pred, "second_pred"))
    counts = int(first.sum()), int(second.sum())
    shared = int((first & second).sum())
    value = 100 * (1 - shared / min(counts)) if min(counts) else math.nan
    return MistakeDiversity(value, *counts, shared)


def logit_correlation(y_true: Any, first_logits: Any, second_logits: Any) -> float:
    """The mean over classes of |Pearson(t, t′)| within the class, in percent.

    t and t′ come from `first_logits` and `second_logits`: the logit of a binary task, and
    Σⱼ (fⱼ − f_y) otherwise. `y_true` holds class numbers. Classes with under ten rows or a constant
    t are skipped; with none left, the result is NaN.
    """
    require_same_order(y_true=y_true, first_logits=first_logits, second_logits=second_logits)
    truth = as_labels(y_true, "y_true")
    first = _class_scores(first_logits, "first_logits", truth)
    second = _class_scores(second_logits, "second_logits", truth)
    correlations = []
    for label in np.unique(truth):
        a, b = first[truth == label], second[truth == label]
        if len(a) >= _FEWEST_ROWS_PER_CLASS and np.ptp(a) > 0 and np.ptp(b) > 0:
            correlations.append(abs(np.corrcoef(a, b)[0, 1]))
    return 100 * float(np.mean(correlations)) if correlations else math.nan


def _class_scores(values: Any, name: str, truth: np.ndarray) -> np.ndarray:
    logits = as_floats(values, name).cpu().double().numpy()
    if len(logits) != len(truth):
        raise ValueError(f"{name} has {len(logits)} rows, but y_true has {len(truth)}.")
    logits = logits.reshape(len(truth), -1)
    classes = logits.shape[1]
    if classes == 1:
        return logits[:, 0]
    if not np.isin(truth, np.arange(classes)).all():
        raise ValueError(f"y_true must hold column numbers of {name}, from 0 to {classes - 1}.")
    return logits.sum(1) - classes * logits[np.arange(len(truth)), truth.astype(int)]
