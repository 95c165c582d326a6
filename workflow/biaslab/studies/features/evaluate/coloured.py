"""ColoredMNIST is scored by its worst environment. Its groups are label × colour."""

import numpy as np

from biaslab.pipeline.task import Task
from biaslab.studies.features import coloured
from biaslab.studies.features.evaluate.judge import Judge, Labels, worst_accuracy

_GROUPS = ("label 0, red", "label 0, green", "label 1, red", "label 1, green")


def judge(task: Task) -> Judge:
    data = task.inputs["data"]

    def labels(split: str) -> Labels:
        stored = coloured.labels(data.folder, split)
        y, colour = stored["y"], stored["attribute"]
        # A test digit often has the same colour in two environments, and must count once.
        distinct = np.unique(2 * stored["ids"] + colour, return_index=True)[1]
        return Labels(y, colour, 2 * y + colour, distinct)

    def score(split: str, predictions: np.ndarray) -> np.ndarray:
        stored = coloured.labels(data.folder, split)
        return worst_accuracy(predictions == stored["y"].astype(np.int16), stored["environment"])

    about = {
        "title": f"ColoredMNIST-{data.record['spec']['params']['variant']}",
        "score": "worst-environment accuracy",
        "chance": 0.5,
        "ceiling": data.notes["ceiling"],
    }
    return Judge(labels, score, dict(enumerate(_GROUPS)), about)
