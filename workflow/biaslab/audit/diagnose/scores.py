"""Score every method once on the test rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from biaslab.metrics.groups import GroupAccuracy, group_accuracies

# With fewer test rows, a 95% interval can be wider than 17 points on either side.
FEWEST_TO_MEASURE = 30


def score_methods(
    about: pd.DataFrame, attributes: int, predictions: Mapping[str, np.ndarray]
) -> dict[str, dict[str, Any]]:
    """`predictions` are of the test rows."""
    y, groups, training = _columns(about, attributes)
    scores = {}
    for name, predicted in predictions.items():
        each = group_accuracies(y, predicted, groups)
        (overall,) = group_accuracies(y, predicted, np.zeros(len(y)))
        worst = min(each, key=lambda group: (group.accuracy, -group.count))
        shares = [training.get(group.group, 0) for group in each]
        scores[name] = {
            "accuracy": overall.accuracy,
            "worst_group_accuracy": worst.accuracy,
            "accuracy_at_training_mix": float(
                np.average(
                    [group.accuracy for group in each], weights=shares if any(shares) else None
                )
            ),
            "overall": _interval(overall),
            "worst": int(worst.group),
        }
    return scores


def compare_groups(
    about: pd.DataFrame, attributes: int, before: np.ndarray, after: np.ndarray
) -> list[dict[str, Any]]:
    """Every group that has rows on either side. `beyond_chance` is a sign test of its change."""
    y, groups, training = _columns(about, attributes)
    old, new = ({g.group: g for g in group_accuracies(y, p, groups)} for p in (before, after))
    compared = []
    for group in sorted(map(int, old.keys() | training.keys())):
        label, attribute = divmod(group, attributes)
        count = old[group].count if group in old else 0
        entry: dict[str, Any] = {
            "group": group,
            "label": label,
            "attribute": attribute,
            "training_rows": training.get(group, 0),
            "test_rows": count,
            "too_small": count < FEWEST_TO_MEASURE,
        }
        if count:
            changed = (groups == group) & ((before == y) != (after == y))
            gained = int((after == y)[changed].sum())
            is_clear = changed.any() and binomtest(gained, int(changed.sum())).pvalue < 0.05
            entry |= {"before": _interval(old[group]), "after": _interval(new[group])}
            entry["beyond_chance"] = bool(is_clear)
        compared.append(entry)
    return compared


def _columns(about: pd.DataFrame, attributes: int) -> tuple[np.ndarray, np.ndarray, dict[int, int]]:
    groups, test = about["y"] * attributes + about["attribute"], about["test"]
    training: Any = groups[~test].value_counts().to_dict()
    return about["y"][test].to_numpy(), groups[test].to_numpy(), training


def _interval(group: GroupAccuracy) -> dict[str, float]:
    return {"accuracy": group.accuracy, "low": group.low, "high": group.high}
