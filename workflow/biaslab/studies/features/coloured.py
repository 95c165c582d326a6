"""Read ColoredMNIST back from the store."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from biaslab.methods.training.rows import LabelledRows
from biaslab.models.classifier import Classifier
from biaslab.pipeline.task import Task
from biaslab.studies.features.source import Source, small_network

_PIXELS = 14 * 14


def source(task: Task) -> Source:
    folder = task.inputs["data"].folder

    def inputs(split: str) -> Tensor:
        return _inputs(folder / f"{split}_inputs.npz", task.device)

    def model(seed: int) -> Classifier:
        return small_network(task, 2 * _PIXELS, 2, seed)

    return Source(lambda split: LabelledRows(inputs(split), **labels(folder, split)), inputs, model)


@lru_cache(maxsize=8)
def labels(folder: Path, split: str) -> dict[str, np.ndarray]:
    with np.load(folder / f"{split}_labels.npz") as file:
        return dict(file)


@lru_cache(maxsize=8)
def _inputs(path: Path, device: str) -> Tensor:
    with np.load(path) as file:
        grey, colour = torch.from_numpy(file["grey"]), torch.from_numpy(file["colour"])
    x = torch.zeros(len(grey), 2, _PIXELS)
    x[torch.arange(len(grey)), colour] = grey / 255
    return x.flatten(1).to(device)
