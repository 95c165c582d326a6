"""Read ColoredMNIST back from the store."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from biaslab.methods.training.rows import LabelledRows
from biaslab.models.classifier import Classifier
from biaslab.pipeline.task import Task
from biaslab.studies.features.source import DataSource
from biaslab.studies.shared.training import build_model

_SIDE = 14


def source(task: Task) -> DataSource:
    """With `grey`, both channels hold the digit, which leaves no colour."""
    folder = task.inputs["data"].folder

    def inputs(split: str) -> Tensor:
        return _inputs(folder / f"{split}_inputs.npz", task.device, task.params.get("grey", False))

    def rows(split: str) -> LabelledRows:
        return LabelledRows(inputs(split), **labels(folder, split))

    def model(seed: int) -> Classifier:
        return build_model(task.params["model"], (2, _SIDE, _SIDE), 2, seed).to(task.device)

    return DataSource(rows, inputs, model)


@lru_cache(maxsize=8)
def labels(folder: Path, split: str) -> dict[str, np.ndarray]:
    with np.load(folder / f"{split}_labels.npz") as file:
        return dict(file)


@lru_cache(maxsize=8)
def _inputs(path: Path, device: str, in_grey: bool) -> Tensor:
    with np.load(path) as file:
        grey, colour = torch.from_numpy(file["grey"]), torch.from_numpy(file["colour"])
    x = torch.zeros(len(grey), 2, _SIDE**2)
    x[torch.arange(len(grey)), colour] = grey / 255
    x = x.mean(1, keepdim=True).repeat(1, 2, 1) if in_grey else x
    return x.flatten(1).to(device)
