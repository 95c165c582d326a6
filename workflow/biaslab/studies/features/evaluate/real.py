"""Images and texts are scored by their data set's official metric."""

from functools import cache

import numpy as np

from biaslab.data.corpus import Examples
from biaslab.metrics.official import official_score
from biaslab.pipeline.task import Task
from biaslab.studies.features.evaluate.judge import Judge, Labels
from biaslab.studies.shared.corpora.stored import load_examples

_IN_WORDS = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "worst_group_accuracy": "worst-group accuracy",
    "tenth_percentile_accuracy": "10th-percentile accuracy",
}


def judge(task: Task) -> Judge:
    notes = task.inputs["data"].notes
    metric, classes = notes["metric"], notes["classes"]

    @cache
    def examples(split: str) -> Examples:
        return load_examples(task, split)

    def labels(split: str) -> Labels:
        rows = examples(split)
        groups = rows.y if rows.groups is None else rows.groups
        return Labels(rows.y, rows.attribute, groups, np.arange(len(rows)))

    def score(split: str, predictions: np.ndarray) -> np.ndarray:
        rows = examples(split)
        return np.array([official_score(metric, rows.y, each, rows.groups) for each in predictions])

    test = examples("test")
    about = {
        "title": task.params["title"],
        "score": _IN_WORDS[metric],
        "chance": _chance(metric, test.y, len(classes)),
        "pretrained": task.params["pretrained"],
    }
    names = classes if test.groups is None else notes["group_names"]
    return Judge(labels, score, dict(enumerate(names)), about)


def _chance(metric: str, y: np.ndarray, classes: int) -> float:
    """What a uniform guess scores on many rows."""
    if metric != "macro_f1":
        return 1 / classes
    shares = np.unique(y, return_counts=True)[1] / len(y)
    return float(np.mean(2 * shares / (classes * shares + 1)))
