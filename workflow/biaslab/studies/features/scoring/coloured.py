"""ColoredMNIST is scored by its worst environment. Its groups are label × colour."""

import numpy as np

from biaslab._groups import worst_accuracy
from biaslab.pipeline.task import Task
from biaslab.studies.features import coloured
from biaslab.studies.features.registry import COLOURED_METRIC
from biaslab.studies.features.scoring.truth import SplitLabels, Truth

_GROUPS = ("label 0, red", "label 0, green", "label 1, red", "label 1, green")


def truth(task: Task) -> Truth:
    data = task.inputs["data"]

    def labels(split: str) -> SplitLabels:
        stored = coloured.labels(data.folder, split)
        y, colour = stored["y"], stored["attribute"]
        # A test digit often has the same colour in two environments, and must count once.
        distinct = np.unique(2 * stored["ids"] + colour, return_index=True)[1]
        return SplitLabels(y, colour, 2 * y + colour, distinct)

    def score(split: str, predictions: np.ndarray) -> np.ndarray:
        stored = coloured.labels(data.folder, split)
        return worst_accuracy(predictions == stored["y"].astype(np.int16), stored["environment"])

    about: dict[str, str | float] = {
        "title": f"ColoredMNIST-{data.record['spec']['params']['variant']}",
        "score": "worst-environment accuracy",
        "chance": 0.5,
        "ceiling": data.notes["ceiling"],
    }
    return Truth(labels, COLOURED_METRIC, score, dict(enumerate(_GROUPS)), lambda: about)
