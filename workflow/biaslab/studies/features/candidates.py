"""What a training run leaves to choose from: settings, and predictions on the held-out splits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from biaslab.pipeline.task import Task


def save_candidates(
    task: Task, settings: Sequence[Mapping[str, Any]], predictions: Sequence[np.ndarray]
) -> None:
    """One array of class numbers per candidate, stored bit by bit: two classes take one."""
    task.save_table("candidates", settings)
    matrix = np.array(predictions, np.int16, ndmin=2)
    bits = range(int(matrix.max(initial=1)).bit_length())
    planes = [np.packbits((matrix & (1 << bit)).astype(bool), axis=1) for bit in bits]
    np.savez(task.folder / "predictions.npz", planes=planes, rows=matrix.shape[1])


def load_candidates(folder: Path) -> tuple[list[dict[str, Any]], np.ndarray]:
    """Each candidate's settings, and predictions as candidates × held-out rows."""
    settings = pq.read_table(folder / "candidates.parquet").to_pylist()
    with np.load(folder / "predictions.npz") as file:
        planes = np.unpackbits(file["planes"], axis=2, count=int(file["rows"]))
    matrix = np.zeros(planes.shape[1:], np.int16)
    for bit, plane in enumerate(planes):
        matrix |= plane.astype(np.int16) << bit
    return settings, matrix[: len(settings)]
