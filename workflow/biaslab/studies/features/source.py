"""What training needs of a data set, whichever kind it is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from biaslab.methods.training.rows import LabelledRows
from biaslab.models._storage import load_model
from biaslab.models.classifier import Classifier
from biaslab.pipeline.task import Input


@dataclass(frozen=True)
class DataSource:
    """`rows` and `inputs` take a split's name, and `model` a seed."""

    rows: Callable[[str], LabelledRows]
    inputs: Callable[[str], Any]
    model: Callable[[int], Classifier]


def load_stage(learner: Input, base: Classifier, index: int = -1) -> Classifier:
    """One of a feature learner's stages, by default its last."""
    index %= len(learner.notes["stages"])
    stage = load_model(learner.folder / f"{index}.safetensors", base)
    assert isinstance(stage, Classifier)
    return stage
