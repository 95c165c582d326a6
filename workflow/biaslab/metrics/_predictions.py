"""Check predicted classes against the true ones, so that no slip is scored as a mistake."""

from typing import Any

import numpy as np
import pandas as pd

from biaslab.metrics._arrays import as_labels, require_same_order


def true_and_predicted(
    y_true: Any, y_pred: Any, name: str = "y_pred"
) -> tuple[np.ndarray, np.ndarray]:
    require_same_order(y_true=y_true, **{name: y_pred})
    truth = as_labels(y_true, "y_true")
    predicted = as_labels(y_pred, name, len(truth))
    if not len(truth):
        raise ValueError("y_true is empty, so there are no rows to score.")
    for each, labels in (("y_true", truth), (name, predicted)):
        if pd.isna(labels).any():
            raise ValueError(f"{each} has missing values. Drop or fill those rows first.")
    if isinstance(truth[0], str) != isinstance(predicted[0], str):
        raise ValueError(f"One of y_true and {name} holds text and the other numbers. Convert one.")
    if _has_fractions(predicted) and not (
        _has_fractions(truth) and np.isin(predicted, truth).any()
    ):
        raise ValueError(f"{name} holds fractions. Pass predicted labels, not scores.")
    return truth, predicted


def _has_fractions(labels: np.ndarray) -> bool:
    is_float = pd.api.types.infer_dtype(labels) in ("floating", "mixed-integer-float", "decimal")
    return is_float and bool((labels.astype(float) % 1).any())
