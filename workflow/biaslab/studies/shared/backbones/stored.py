"""Open the features and the backbone that a run was planned with."""

from pathlib import Path

from biaslab.models._stored_rows import StoredRows
from biaslab.models.pretrained.backbone import Backbone, load_backbone
from biaslab.pipeline.task import Task
from biaslab.studies.shared.backbones.roles import features_role

FEATURES = "features.npy"


def open_features(
    task: Task, split: str, *, noise: float = 0, shuffled: bool = False
) -> StoredRows:
    """A memory-mapped row source, from the inputs that `feature_inputs` gave for these options."""
    prefix = features_role(split, noise, shuffled)
    count = sum(role.startswith(prefix) for role in task.inputs)
    if not count:
        raise KeyError(f"The run has no input {prefix}0. Plan it with feature_inputs.")
    shards = [task.inputs[f"{prefix}{shard}"].folder / FEATURES for shard in range(count)]
    return StoredRows(shards, task.device)


def feature_shape(task: Task) -> tuple[int, ...]:
    """Of a training row before it was flattened. With no backbone, the features are pixels."""
    first = task.inputs[f"{features_role('train', 0, False)}0"]
    return tuple(first.notes.get("shape", open_features(task, "train").shape[1:]))


def open_backbone(task: Task) -> Backbone:
    """A new copy on the task's device, from the fields that `backbone_parts` gave."""
    folder = task.params.get("backbone_folder") or task.inputs["backbone"].folder
    return load_backbone(Path(folder), **task.params["backbone"]).to(task.device)
