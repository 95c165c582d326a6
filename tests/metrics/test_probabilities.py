import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, roc_auc_score

from biaslab import metrics


@pytest.mark.parametrize("columns", [1, 2, 4])
def test_auc_and_log_loss_are_scikit_learns(columns):
    rng = np.random.default_rng(0)
    logits = (
        rng.integers(-3, 4, (300, columns)) if columns == 1 else rng.normal(size=(300, columns))
    )
    chances = expit(logits[:, 0]) if columns == 1 else softmax(logits, 1)
    chances = chances[:, 1] if columns == 2 else chances
    found = metrics.Predictions(y := rng.integers(max(columns, 2), size=300), logits)
    assert metrics.auc(found) == pytest.approx(roc_auc_score(y, chances, multi_class="ovr"))
    assert metrics.log_loss(found) == pytest.approx(log_loss(y, chances))


def test_auc_tells_apart_logits_whose_probabilities_round_to_one():
    assert metrics.auc(metrics.Predictions(np.array([0, 1]), np.array([800, 900]))) == 1
    assert np.isnan(metrics.auc(metrics.Predictions(np.array([1, 1]), np.array([0, 1]))))


def test_calibration_error_weighs_each_bins_gap_by_its_rows():
    # Ten rows at 90% of which six are right, and thirty at 70% for class 0 that all are.
    y, logits = np.repeat([1, 0], [6, 34]), np.repeat(np.log([9, 3 / 7]), [10, 30])
    found = metrics.calibration_error(metrics.Predictions(y, logits))
    assert found == pytest.approx((10 * 0.3 + 30 * 0.3) / 40)
