"""How well a linear classifier does on given features."""

from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biaslab._numeric import to_numpy
from biaslab.metrics._arrays import as_labels, require_same_order

__all__ = ["linear_separability"]


def linear_separability(train_x: Any, train_y: Any, test_x: Any, test_y: Any) -> float:
    """The accuracy on `test_x` and `test_y` of logistic regression on `train_x` and `train_y`.

    The features, such as x @ basis, are standardised first.
    """
    require_same_order(train_x=train_x, train_y=train_y)
    require_same_order(test_x=test_x, test_y=test_y)
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    classifier.fit(to_numpy(train_x), as_labels(train_y, "train_y"))
    return float(classifier.score(to_numpy(test_x), as_labels(test_y, "test_y")))
