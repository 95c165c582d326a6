"""Each official metric against a case worked by hand."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score

from biaslab.metrics import accuracy_at_training_mix, official_score


def test_accuracy_takes_tensors_and_columns():
    assert official_score("accuracy", torch.tensor([0, 1, 2, 2]), pd.Series([0, 1, 2, 0])) == 0.75


def test_worst_group_skips_numbers_that_have_no_rows():
    # Groups 0, 3 and 7 have 2/2, 1/3 and 1/2 right.
    right, groups = [1, 1, 1, 0, 0, 1, 0], [0, 0, 3, 3, 3, 7, 7]
    assert official_score("worst_group_accuracy", [1] * 7, right, groups) == pytest.approx(1 / 3)


def test_overlapping_groups_count_a_row_in_each_of_its_groups():
    # The wrong second row makes group 0 score 2/3 and group 1 score 1/2. Group 2 is empty.
    groups = np.array([[1, 0, 0], [1, 1, 0], [1, 0, 0], [0, 1, 0]], bool)
    assert official_score("worst_group_accuracy", [1] * 4, [1, 0, 1, 1], groups) == 0.5


def test_a_row_in_no_group_does_not_count_as_in_fmows_other_region():
    regions = np.array([[1, 0], [0, 1], [0, 1], [0, 0]], bool)
    assert official_score("worst_group_accuracy", [1] * 4, [1, 1, 0, 0], regions) == 0.5


def test_macro_f1_averages_over_the_true_classes_alone():
    # F1 is 2·2/(3+2), 2·1/(2+2) and 0 for classes 0, 1 and 2. Class 5 is only predicted.
    score = official_score("macro_f1", [0, 0, 0, 1, 1, 2], [0, 0, 1, 1, 5, 5])
    assert score == pytest.approx((0.8 + 0.5 + 0) / 3)


def test_macro_f1_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    y, predicted = rng.integers(3, 20, 300), rng.integers(0, 25, 300)
    expected = f1_score(y, predicted, labels=np.unique(y), average="macro")
    assert official_score("macro_f1", y, predicted) == pytest.approx(expected)


def test_tenth_percentile_interpolates_between_reviewers():
    # Accuracies are 1/4, 1/2 and 1. The 10th percentile is a fifth of the way from first to second.
    right, reviewers = [1, 0, 0, 0, 1, 0, 1], list("aaaabbc")
    score = official_score("tenth_percentile_accuracy", [1] * 7, right, reviewers)
    assert score == pytest.approx(0.3)


def test_waterbirds_mean_weighs_groups_by_their_training_share():
    train = np.repeat(range(4), [3498, 184, 56, 1057])
    right, groups = [1, 1, 1, 0, 0, 0, 1, 1], np.repeat(range(4), 2)
    score = accuracy_at_training_mix([1] * 8, right, groups, train)
    assert score == pytest.approx((3498 + 92 + 0 + 1057) / 4795)
    with pytest.raises(ValueError, match="group 3 has no test rows"):
        accuracy_at_training_mix([1] * 6, right[:6], groups[:6], train)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("auc", [0], [0]), "Choose from accuracy"),
        (("accuracy", [], []), "no rows"),
        (("accuracy", [0, 1], [[0.2, 0.8], [0.9, 0.1]]), "one label per row"),
        (("worst_group_accuracy", [0], [0]), "needs each row's group"),
        (("worst_group_accuracy", [0], [0], [0, 1]), "one label per row"),
        (("worst_group_accuracy", [0], [0], np.zeros((1, 2), bool)), "No row is in any group"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        official_score(*arguments)
