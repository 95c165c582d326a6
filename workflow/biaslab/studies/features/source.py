"""What training needs of a data set, whichever kind it is."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from biaslab.methods.training.rows import LabelledRows
from biaslab.models.classifier import Classifier, linear_classifier, mlp_classifier
from biaslab.pipeline.task import Task


@dataclass(frozen=True)
class Source:
    """`rows` and `inputs` take a split's name, and `model` a seed."""

    rows: Callable[[str], LabelledRows]
    inputs: Callable[[str], Any]
    model: Callable[[int], Classifier]


def small_network(task: Task, inputs: int, classes: int, seed: int) -> Classifier:
    options = task.params["model"]
    if not options["depth"]:
        return linear_classifier(inputs, classes, seed=seed).to(task.device)
    return mlp_classifier(inputs, classes, **options, seed=seed).to(task.device)


def split_sizes(task: Task) -> dict[str, int]:
    """Without an `id_val` that the plan did not know of, and so extracted no features for."""
    sizes = task.inputs["data"].notes["splits"]
    return {name: size for name, size in sizes.items() if name != "id_val" or task.params[name]}


def validation_splits(splits: Collection[str]) -> dict[str, str]:
    """The split that each selection rule reads. The last rule is the main one."""
    if "shifted_val" in splits:
        return {"in_distribution": "val", "shifted": "shifted_val"}
    if "id_val" in splits:
        return {"in_distribution": "id_val", "shifted": "val"}
    return {"validation": "val"}


def held_out_splits(splits: Collection[str]) -> list[str]:
    """In the order in which predictions are stored."""
    return [*validation_splits(splits).values(), "test"]
