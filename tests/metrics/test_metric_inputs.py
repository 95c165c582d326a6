"""Every metric of predicted classes reads its arguments in one way."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from biaslab import metrics

Y = pd.Series([0, 1, 1, 0, 1, 0])
PREDICTED = pd.Series([0, 1, 1, 0, 0, 1])
GROUPS = ["a", "a", "b", "b", np.nan, None]
SCORERS = {
    "accuracy": partial(metrics.official_score, "accuracy"),
    "macro_f1": partial(metrics.official_score, "macro_f1"),
    "official worst": partial(metrics.official_score, "worst_group_accuracy", groups=GROUPS),
    "worst": partial(metrics.worst_group_accuracy, groups=GROUPS),
    "test mix": metrics.accuracy_at_test_mix,
    "training mix": partial(
        metrics.accuracy_at_training_mix, groups=GROUPS, training_groups=GROUPS
    ),
    "diversity": lambda y, predicted: metrics.mistake_diversity(y, Y.to_numpy(), predicted),
}
each_scorer = pytest.mark.parametrize("score", SCORERS.values(), ids=SCORERS)


@pytest.mark.parametrize("container", [list, tuple, pd.Series, pd.Categorical])
@pytest.mark.parametrize("groups", [GROUPS, [*GROUPS[:-1], np.nan]])
def test_a_missing_group_is_none_in_every_container(container, groups):
    found = metrics.group_accuracies(Y, PREDICTED, container(groups))
    assert {each.group: each.accuracy for each in found} == {"a": 1, "b": 1, None: 0}
    tenth = metrics.official_score("tenth_percentile_accuracy", Y, PREDICTED, container(groups))
    assert tenth == pytest.approx(0.2)


@each_scorer
@pytest.mark.parametrize("dtype", [float, object, "Float64"])
def test_probabilities_are_refused(score, dtype):
    with pytest.raises(ValueError, match="Pass predicted labels, not scores"):
        score(Y, (0.1 + 0.8 * PREDICTED).astype(dtype))


@each_scorer
def test_labels_that_can_never_be_equal_are_refused(score):
    with pytest.raises(ValueError, match="text and the other numbers"):
        score(Y, PREDICTED.astype(str))
    with pytest.raises(ValueError, match="missing values"):
        score(Y, [*"01101", np.nan])


def test_classes_may_be_fractions():
    assert metrics.official_score("accuracy", [0.5, 1.5], [0.5, 2.5]) == 0.5
    with pytest.raises(ValueError, match="not scores"):
        metrics.official_score("accuracy", [0.5, 1.5], [0.31, 0.92])


@each_scorer
def test_the_same_index_in_another_order_is_refused(score):
    with pytest.raises(ValueError, match=r"same index in different orders.*\.loc\[y_true\.index\]"):
        score(Y, PREDICTED[::-1])


def test_so_is_that_of_groups_logits_and_features_but_not_another_index():
    backwards = pd.DataFrame({"x": np.arange(6.0)})[::-1]
    for call in [
        lambda: metrics.worst_group_accuracy(Y, PREDICTED, backwards),
        lambda: metrics.official_score("worst_group_accuracy", Y, PREDICTED, backwards["x"]),
        lambda: metrics.logit_correlation(Y, backwards, backwards),
        lambda: metrics.linear_separability(backwards, Y, backwards, Y),
    ]:
        with pytest.raises(ValueError, match="different orders"):
            call()
    assert metrics.accuracy_at_test_mix(Y.set_axis([9, 7, 8, 20, 3, 1]), PREDICTED) == 4 / 6
