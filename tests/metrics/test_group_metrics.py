"""Group metrics and selection rules, against hand-worked cases, pandas and scipy."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import binomtest

from biaslab.metrics import (
    accuracy_at_test_mix,
    accuracy_at_training_mix,
    group_accuracies,
    select_candidate,
    worst_group_accuracy,
)

TRUTH = [0, 0, 0, 1, 1, 1, 1, 1]
PREDICTED = [0, 0, 1, 1, 0, 0, 1, 1]
GROUPS = ["b", "b", "b", "a", "a", "a", "c", "c"]


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical, pd.DataFrame])
def test_the_worst_group_by_hand(form):
    assert worst_group_accuracy(form(TRUTH), form(PREDICTED), form(GROUPS)) == 1 / 3


def test_tensors_text_labels_and_a_shuffled_index():
    codes = torch.tensor([1, 1, 1, 0, 0, 0, 2, 2])
    assert worst_group_accuracy(torch.tensor(TRUTH), torch.tensor(PREDICTED), codes) == 1 / 3
    names = np.array(["no", "yes"])
    truth = pd.Series(names[TRUTH], index=range(8, 0, -1))
    assert worst_group_accuracy(truth, pd.Series(names[PREDICTED]), GROUPS) == 1 / 3


def test_counts_and_intervals_match_pandas_and_scipy():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.integers(3, size=300) for name in ("y", "p", "a", "b")})
    expected = (frame["y"] == frame["p"]).groupby([frame["a"], frame["b"]]).agg(["sum", "size"])
    found = group_accuracies(frame["y"], frame["p"], frame[["a", "b"]], confidence=0.9)
    assert [each.group for each in found] == list(expected.index)
    for each, (hits, count) in zip(found, expected.to_numpy(), strict=True):
        interval = binomtest(hits, count).proportion_ci(0.9, "wilson")
        assert (each.count, each.accuracy) == (count, hits / count)
        assert (each.low, each.high) == pytest.approx(tuple(interval))


def test_groups_that_overlap_and_one_that_is_empty():
    members = pd.DataFrame({"early": [True] * 6 + [False] * 2, "middle": False, "none": False})
    members.loc[[2, 3, 4, 5], "middle"] = True
    found = group_accuracies(TRUTH, PREDICTED, members)
    rows = [(each.group, each.count, each.accuracy) for each in found]
    assert rows == [("early", 6, 0.5), ("middle", 4, 0.25)]
    assert worst_group_accuracy(TRUTH, PREDICTED, members.to_numpy()) == 0.25


def test_tuples_combine_and_rows_without_a_group_are_not_dropped():
    assert worst_group_accuracy(TRUTH, PREDICTED, list(zip(TRUTH, [0, 1] * 4, strict=True))) == 0.5
    found = group_accuracies(TRUTH, PREDICTED, pd.Series(["a"] * 4 + [None] * 2 + ["a"] * 2))
    assert [(each.group, each.count) for each in found] == [("a", 6), (None, 2)]
    assert found[-1].accuracy == 0


def test_the_two_means():
    assert accuracy_at_test_mix(TRUTH, PREDICTED) == 5 / 8
    training = ["a"] + ["b"] * 3 + ["c"] * 6
    expected = 0.1 / 3 + 0.3 * 2 / 3 + 0.6
    assert accuracy_at_training_mix(TRUTH, PREDICTED, GROUPS, training) == pytest.approx(expected)
    with pytest.raises(ValueError, match="'d' has no test rows"):
        accuracy_at_training_mix(TRUTH, PREDICTED, GROUPS, ["a", "d"])
    with pytest.raises(ValueError, match="overlap"):
        accuracy_at_training_mix(TRUTH, PREDICTED, np.ones((8, 2), bool), training)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TRUTH, PREDICTED[1:], GROUPS), "one label per row"),
        ((TRUTH, PREDICTED, GROUPS[1:]), "one entry per row"),
        (([], [], []), "empty"),
        ((TRUTH, np.full(8, 0.3), GROUPS), "not scores"),
        ((TRUTH, list("00110011"), GROUPS), "text and the other numbers"),
        ((TRUTH, [np.nan] * 8, GROUPS), "missing"),
        ((TRUTH, PREDICTED, np.eye(8, 2)), "booleans"),
        ((TRUTH, PREDICTED, np.zeros((8, 2), bool)), "No row"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        worst_group_accuracy(*arguments)


def test_each_rule_reads_only_its_own_scores():
    curves = {"validation": [9, 9, 1, 1], "shifted": [np.nan, 9, 1, 1], "test": [1, 1, 9, 1]}
    rules = ["in_distribution", "shifted", "oracle", "last"]
    assert [select_candidate(rule, **curves) for rule in rules] == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="needs shifted"):
        select_candidate("shifted", validation=[1], test=[1])
