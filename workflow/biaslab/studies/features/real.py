"""Images and texts for training: as extracted features, or through a backbone that learns too."""

import copy
from collections.abc import Callable
from typing import Any

from biaslab.methods.training.rows import LabelledRows
from biaslab.models.classifier import Classifier, linear_head
from biaslab.models.pretrained.backbone import backbone_inputs
from biaslab.pipeline.task import Task
from biaslab.studies.features.source import Source, small_network
from biaslab.studies.shared.backbones.stored import open_backbone, open_features
from biaslab.studies.shared.corpora.stored import load_examples, load_inputs


def extracted(task: Task) -> Source:
    def model(seed: int) -> Classifier:
        return small_network(task, open_features(task, "train").shape[1], _classes(task), seed)

    return _source(task, lambda split: open_features(task, split), model)


def fine_tuned(task: Task) -> Source:
    backbone = open_backbone(task)

    def inputs(split: str) -> Any:
        return backbone_inputs(backbone, load_inputs(task, split), augment=task.params["augment"])

    def model(seed: int) -> Classifier:
        head = linear_head(backbone.width, _classes(task), seed=seed)
        return Classifier(copy.deepcopy(backbone), head.to(task.device))

    return _source(task, inputs, model)


def _source(task: Task, inputs: Callable[[str], Any], model: Callable[[int], Classifier]) -> Source:
    def rows(split: str) -> LabelledRows:
        known = load_examples(task, split)
        return LabelledRows(inputs(split), known.y, known.environment, known.attribute, known.ids)

    return Source(rows, inputs, model)


def _classes(task: Task) -> int:
    return len(task.inputs["data"].notes["classes"])
