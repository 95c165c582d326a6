import math

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.ndimage import gaussian_filter
from scipy.stats import pearsonr

from biaslab.metrics import (
    effective_rank,
    linear_separability,
    logit_correlation,
    mistake_diversity,
    mixing_metrics,
)
from biaslab.metrics._corruptions import blur, gaussian_noise, impulse_noise

X = np.random.default_rng(0).standard_normal((4000, 3))
E1 = np.eye(3, 1)


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        (np.eye(7), 7),
        (np.outer([1, 2, 3], [4, 5]), 1),
        (np.diag([2, 1]), 1 / (0.8**0.8 * 0.2**0.2)),
        (1e-200 * np.eye(3), 3),
        (np.zeros((2, 2)), 0),
        (torch.eye(4, requires_grad=True), 4),
        (pd.DataFrame(np.eye(3)), 3),
    ],
)
def test_effective_rank(matrix, expected):
    assert effective_rank(matrix) == pytest.approx(expected)


def test_a_model_of_p_alone_follows_the_first_input():
    result = mixing_metrics(lambda x: x[:, 0].sign(), X, E1, y=X[:, 0] > 0, pairs=20_000)
    assert (result.p_perp_lc, result.p_perp_pc) == (0, 0)
    assert result.p_pc == result.p_pc_ceiling == pytest.approx(50, abs=1.5)
    assert result.p_lc == pytest.approx(2 * result.p_pc)
    assert (result.same_label.p_pc, result.different_label.p_pc) == (0, 100)
    assert result.same_label.pairs + result.different_label.pairs == 20_000


@pytest.mark.parametrize("angle", [0.3, 0.8, 1.3])
def test_a_linear_model_on_gaussians_matches_the_closed_form(angle):
    weight = torch.tensor([math.cos(angle), math.sin(angle), 0], dtype=torch.float64)
    result = mixing_metrics(lambda x: x @ weight, X, E1, pairs=40_000)
    # The mixed logit has correlation cos² with the first input's and sin² with the second's.
    first, second = math.cos(angle) ** 2, math.sin(angle) ** 2
    assert result.p_perp_pc == pytest.approx(100 * math.acos(first) / math.pi, abs=1.5)
    assert result.p_pc == pytest.approx(100 * math.acos(second) / math.pi, abs=1.5)
    assert result.p_perp_lc_ratio == pytest.approx(100 * math.sqrt(2 - 2 * first), rel=0.04)
    assert result.p_lc_ratio == pytest.approx(100 * math.sqrt(2 - 2 * second), rel=0.04)


def test_the_ceiling_is_one_minus_the_squared_class_shares():
    x = np.eye(3)[np.repeat([0, 1, 2], [600, 300, 100])]
    result = mixing_metrics(lambda rows: rows, x, np.eye(3), pairs=40_000)
    assert result.p_pc_ceiling == pytest.approx(100 * (1 - 0.6**2 - 0.3**2 - 0.1**2), abs=1)


def test_mixing_takes_any_container_and_any_basis_of_the_span():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Dropout(0.5))
    y = X[:, 0] > 0
    reference = mixing_metrics(model, torch.tensor(X).float(), torch.eye(3, 2), y=torch.tensor(y))
    labels = pd.Series(np.where(y, "cat", "dog"), index=np.arange(4000)[::-1] + 1)
    skewed = [[2, 1, 3], [0, 5, 5], [0, 0, 0]]
    other = mixing_metrics(model, pd.DataFrame(X), skewed, y=labels)
    assert other.p_lc == pytest.approx(reference.p_lc, rel=1e-4)
    assert other.same_label.p_perp_pc == reference.same_label.p_perp_pc
    assert model[1].training
    assert mixing_metrics(model, X, skewed, seed=1).p_lc != other.p_lc


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": lambda x: x[:, 0] * 0 + 1}, "same class"),
        ({"model": lambda x: x[:, 0].log()}, "NaN or infinite logits"),
        ({"basis": np.eye(1, 3)}, "3 × k"),
        ({"x": X[:1]}, "n ≥ 2"),
        ({"x": np.where(X > 3, np.nan, X)}, "x holds NaN"),
        ({"x": pd.DataFrame({"a": ["u", "v"]})}, "only numbers"),
        ({"y": [0, 1]}, "one label per row"),
    ],
)
def test_mixing_refuses_what_it_cannot_measure(changes, message):
    with pytest.raises(ValueError, match=message):
        mixing_metrics(**{"model": lambda x: x[:, 0], "x": X, "basis": E1, **changes})


def test_mistake_diversity_by_hand():
    result = mistake_diversity(list("aaaaaaa"), list("bbbbaaa"), list("aaacbba"))
    assert (result.first_errors, result.second_errors, result.shared_errors) == (4, 3, 1)
    assert result.value == pytest.approx(100 * 2 / 3)
    assert math.isnan(mistake_diversity([0, 1], [0, 1], [1, 1]).value)


def test_logit_correlation_is_within_classes_and_skips_small_ones():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [40, 30, 9])
    a, b = rng.standard_normal((2, 79, 3)) + 10 * np.eye(3)[y]
    expected = [
        abs(pearsonr(*((f[y == c] - f[y == c][:, [c]]).sum(1) for f in (a, b))).statistic)
        for c in (0, 1)
    ]
    assert logit_correlation(y, a, b) == pytest.approx(100 * np.mean(expected))
    assert logit_correlation(y > 0, a[:, 0], -2 * a[:, 0]) == pytest.approx(100)


def test_linear_separability_tells_a_half_space_from_a_slab():
    def score(y):
        return linear_separability(1e-4 * X[:2000], y[:2000], 1e-4 * X[2000:], y[2000:])

    assert score(X[:, 0] > 0) > 0.99
    assert score(np.abs(X[:, 0]) > 0.6745) < 0.6


def test_corruptions():
    x = torch.full((200, 400), 0.5)
    x[0, :2] = torch.tensor([0.0, 1.0])
    assert float((gaussian_noise(x, 2, seed=0) - x).std()) == pytest.approx(2, rel=0.02)
    damaged = impulse_noise(x, 0.3, seed=0)
    shares = [float((damaged == value).float().mean()) for value in (0, 0.5, 1)]
    assert shares == pytest.approx([0.15, 0.7, 0.15], abs=0.01)
    dot = np.zeros((25, 21), dtype=np.float32)
    dot[11, 10] = 1
    blurred = blur(torch.from_numpy(dot).reshape(1, -1), 1.5, dot.shape).reshape(dot.shape)
    assert np.allclose(blurred, gaussian_filter(dot, 1.5), atol=1e-4)
