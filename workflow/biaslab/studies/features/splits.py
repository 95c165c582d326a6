"""A data set's held-out splits, and which selection rule reads each."""

from collections.abc import Collection

from biaslab.pipeline.task import Task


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
