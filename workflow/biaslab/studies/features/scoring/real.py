"""Images and texts are scored by their data set's own metric."""

from functools import cache

import numpy as np

from biaslab.data.corpus import Examples
from biaslab.metrics.official import official_score
from biaslab.pipeline.task import Task
from biaslab.studies.features.scoring.truth import SplitLabels, Truth
from biaslab.studies.shared.corpora.stored import load_examples

_IN_WORDS = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "worst_group_accuracy": "worst-group accuracy",
    "tenth_percentile_accuracy": "10th-percentile accuracy",
}


def truth(task: Task) -> Truth:
    notes = task.inputs["data"].notes
    metric, classes = notes["metric"], notes["classes"]

    @cache
    def examples(split: str) -> Examples:
        return load_examples(task, split)

    def labels(split: str) -> SplitLabels:
        rows = examples(split)
        groups = rows.y if rows.groups is None else rows.groups
        return SplitLabels(rows.y, rows.attribute, groups, np.arange(len(rows)))

    def score(split: str, predictions: np.ndarray) -> np.ndarray:
        rows = examples(split)
        return np.array([official_score(metric, rows.y, each, rows.groups) for each in predictions])

    def about() -> dict[str, str | float]:
        chance = _chance(metric, examples("test").y, len(classes))
        return {"score": _IN_WORDS[metric], "chance": chance, **task.params["about"]}

    names = classes if examples("val").groups is None else notes["group_names"]
    return Truth(labels, metric, score, dict(enumerate(names)), about)


def _chance(metric: str, y: np.ndarray, classes: int) -> float:
    """What a uniform guess scores on many rows."""
    if metric != "macro_f1":
        return 1 / classes
    shares = np.unique(y, return_counts=True)[1] / len(y)
    return float(np.mean(2 * shares / (classes * shares + 1)))
