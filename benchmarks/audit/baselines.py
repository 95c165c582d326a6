"""Fixed methods to compare an audit with. Each fits on training rows and is tuned on validation
rows, unless its name says otherwise."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from fairlearn.postprocessing import ThresholdOptimizer
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from benchmarks.audit.tasks import Task
from biaslab.methods.groups.balancing import train_group_dro
from biaslab.methods.groups.dfr import refit_head
from biaslab.methods.training.rows import LabelledRows, NotApplicable
from biaslab.methods.training.schedule import Schedule
from biaslab.metrics.groups import worst_group_accuracy
from biaslab.models.classifier import linear_classifier

# From row numbers to predicted classes.
Predictor = Callable[[np.ndarray], np.ndarray]
_GRIDS = {
    "table": (0.01, 0.1, 1),
    "features": (1e-4, 1e-3, 0.01, 0.1, 1),
    "text": (0.1, 1, 10, 100),
}


@dataclass(frozen=True)
class _Data:
    x: Any
    y: np.ndarray
    attribute: np.ndarray
    train: np.ndarray
    val: np.ndarray

    @property
    def groups(self) -> np.ndarray:
        return self.y * (self.attribute.max() + 1) + self.attribute

    def best(self, predictors: Iterable[Predictor]) -> Predictor:
        return max(predictors, key=lambda predict: self.score(predict, self.val))

    def score(self, predict: Predictor, rows: np.ndarray) -> float:
        return worst_group_accuracy(self.y[rows], predict(rows), self.groups[rows])


def baseline_scores(task: Task, seed: int) -> dict[str, float]:
    """Each method's worst-group accuracy on the test rows."""
    frame = task.frame
    train, val, test = (np.flatnonzero(frame["split"] == s) for s in ("train", "val", "test"))
    y, attribute = (pd.factorize(frame[name], sort=True)[0] for name in ("label", task.group))
    kind = "text" if task.text else "table" if task.features is None else "features"
    data = _Data(_matrix(task, train), y, attribute, train, val)
    linear = [partial(LogisticRegression, C=value, max_iter=300) for value in _GRIDS[kind]]
    with warnings.catch_warnings(action="ignore"):
        fits = {_reweighted(data, model(), data.x, train): model for model in linear}
        methods = {"reweighted_logistic": (best := data.best(fits))}
        # The second is DFR with an l2 penalty, which suits words better than the library's l1.
        for name, rows in {"refitted": np.r_[train, val], "on_validation": val}.items():
            methods[f"reweighted_logistic_{name}"] = _reweighted(data, fits[best](), data.x, rows)
        plain: list[tuple[Any, Any]] = [(model, data.x) for model in linear]
        if kind == "table":
            boosted = partial(HistGradientBoostingClassifier, early_stopping=False)
            trees = [partial(boosted, max_leaf_nodes=leaves) for leaves in (4, 31)]
            table = _for_trees(frame.drop(columns=["label", "split"]))
            plain += [(tree, table) for tree in trees]
            inputs = {"reweighted_trees": table, "blind_trees": table.drop(columns=task.group)}
            for name, x in inputs.items():
                methods[name] = data.best(_reweighted(data, tree(), x, train) for tree in trees)
        methods["fairlearn"] = data.best(_thresholds(data, plain, seed))
        methods |= _on_tensors(data, seed)
        return {name: data.score(predict, test) for name, predict in methods.items()}


def _matrix(task: Task, train: np.ndarray) -> Any:
    if task.text:
        texts = task.frame[task.text]
        return TfidfVectorizer(min_df=3, sublinear_tf=True).fit(texts[train]).transform(texts)
    if task.features is not None:
        return StandardScaler().fit(task.features[train]).transform(task.features)
    table = task.frame.drop(columns=["label", "split"])
    numbers = table.select_dtypes("number")
    scaled = np.nan_to_num(StandardScaler().fit(numbers.iloc[train]).transform(numbers))
    one_hot = pd.get_dummies(table.drop(columns=numbers.columns).fillna("?"))
    return np.hstack([scaled, one_hot], dtype=np.float32)


def _for_trees(table: pd.DataFrame) -> pd.DataFrame:
    """Words as categories. Many different numbers become 250 ranks, which are quicker to bin."""
    numbers = table.select_dtypes("number")
    ranks = numbers.apply(lambda c: c if c.nunique() < 250 else (250 * c.rank(pct=True)).round())
    return pd.concat([ranks, table.drop(columns=numbers.columns).astype("category")], axis=1)


def _rows(x: Any, rows: np.ndarray) -> Any:
    return x.iloc[rows] if isinstance(x, pd.DataFrame) else x[rows]


def _reweighted(data: _Data, model: Any, x: Any, rows: np.ndarray) -> Predictor:
    weights = compute_sample_weight("balanced", data.groups[rows])
    model.fit(_rows(x, rows), data.y[rows], sample_weight=weights)
    return lambda others: model.predict(_rows(x, others))


def _thresholds(data: _Data, models: list[tuple[Any, Any]], seed: int) -> Iterator[Predictor]:
    """Equalized odds with balanced accuracy, the setting that suits the worst group."""
    # fairlearn takes no sparse rows, so it is given each plain model's scores.
    for make, x in models:
        model = make().fit(_rows(x, data.train), data.y[data.train])
        scores = model.predict_proba(x)[:, 1:].astype(float)
        optimiser = ThresholdOptimizer(
            estimator=LogisticRegression().fit(scores[data.train], data.y[data.train]),
            constraints="equalized_odds",
            objective="balanced_accuracy_score",
            predict_method="decision_function",
            prefit=True,
        )
        optimiser.fit(
            scores[data.val], data.y[data.val], sensitive_features=data.attribute[data.val]
        )
        answers = optimiser.predict(scores, sensitive_features=data.attribute, random_state=seed)
        yield answers.__getitem__


def _on_tensors(data: _Data, seed: int) -> dict[str, Predictor]:
    x = torch.tensor(data.x.toarray() if sparse.issparse(data.x) else data.x, dtype=torch.float32)
    train, val = (
        LabelledRows(x[rows], data.y[rows], attribute=data.attribute[rows])
        for rows in (data.train, data.val)
    )

    def predictor(trained: Any) -> Predictor:
        return lambda rows: (trained.model(x[rows])[:, 0] > 0).long().numpy()

    start, scale = linear_classifier(x.shape[1], seed=seed), float(x.square().sum(1).mean())
    torch.nn.init.zeros_(start.head.weight)  # type: ignore[arg-type]
    schedules = [
        Schedule(steps=150, optimiser="sgd", learning_rate=1 / scale, l2=l2 * scale)
        for l2 in (1e-5, 1e-3)
    ]
    fits = [fit for s in schedules for fit in train_group_dro(start, train, None, s, seed=seed)]
    methods = {"group_dro": data.best(map(predictor, fits))}
    try:
        return methods | {"dfr": predictor(refit_head(start, val, scale_by=train, seed=seed))}
    except NotApplicable:
        return methods
