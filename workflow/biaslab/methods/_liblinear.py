"""L1 logistic regression by liblinear. On a few rows, scikit-learn's checks outlast the fit."""

from contextlib import suppress

import numpy as np
from sklearn.linear_model import LogisticRegression

_L1_LOGISTIC, _TOLERANCE, _MOST_STEPS = 6, 1e-4, 100
# What the estimator draws from random_state=0.
_SEED = np.random.RandomState(0).randint(2**31 - 1)


def l1_logistic(x: np.ndarray, y: np.ndarray, inverse_penalty: float) -> np.ndarray:
    """The weights and then the bias, for float64 rows and boolean labels."""
    # The binding is private. If it changes, or anything is amiss, the estimator takes over.
    if np.isfinite(x).all() and y.any() and not y.all():
        with suppress(ImportError, AttributeError, TypeError):
            from sklearn.svm import _liblinear

            _liblinear.set_verbosity_wrap(0)
            rows, classes, ones = np.ascontiguousarray(x), y.astype(float), np.ones(len(y))
            problem = (rows, classes, False, _L1_LOGISTIC, _TOLERANCE, 1.0, inverse_penalty)
            fitted, steps = _liblinear.train_wrap(*problem, ones[:2], _MOST_STEPS, _SEED, 0.1, ones)
            if steps.max() < _MOST_STEPS:
                return fitted[0]
    solver = LogisticRegression(C=inverse_penalty, l1_ratio=1, solver="liblinear", random_state=0)
    solver.fit(x, y)
    return np.append(solver.coef_[0], solver.intercept_)
