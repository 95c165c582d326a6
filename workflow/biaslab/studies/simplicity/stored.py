"""Read data and models back from the store."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from biaslab.models._rows import Rows
from biaslab.models.ensemble import Ensemble
from biaslab.pipeline.task import Task


def load_split(task: Task, name: str) -> tuple[Rows, Tensor]:
    # A real data set brings its own reader, which keeps that code out of all other keys.
    if "reader" in task.calls:
        return task.function("reader")(task, name)
    return load_arrays(task, name)


def load_arrays(task: Task, name: str) -> tuple[Tensor, Tensor]:
    """A split of one of the study's own data sets, in memory."""
    arrays = _arrays(task.inputs["data"].folder / f"{name}.npz", task.device)
    return arrays["x"], arrays["y"]


def has_shuffled(task: Task) -> bool:
    """Whether the run can load `<split>_shuffled`."""
    return task.inputs["data"].notes.get("planted") or task.params.get("shuffled", False)


def load_planted(task: Task) -> Tensor | None:
    """The basis of the simple features, if the data set has them."""
    data = task.inputs["data"]
    if not data.notes.get("planted"):
        return None
    return _arrays(data.folder / "simple.npz", task.device)["basis"]


def load_model(task: Task, role: str = "model") -> Ensemble:
    tensors = load_file(task.inputs[role].folder / "model.safetensors")
    return Ensemble.from_tensors(tensors).to(task.device).requires_grad_(False)


@lru_cache(maxsize=8)
def _arrays(path: Path, device: str) -> dict[str, Tensor]:
    with np.load(path) as file:
        return {name: torch.from_numpy(file[name]).to(device) for name in file}
