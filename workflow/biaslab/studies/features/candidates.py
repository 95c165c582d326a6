"""What a training run leaves to choose from: settings, and predictions on the held-out splits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from biaslab.pipeline.task import Task


def save_candidates(
    task: Task, settings: Sequence[Mapping[str, Any]], predictions: Sequence[np.ndarray]
) -> None:
    """One array of class numbers per candidate. Parquet packs two classes into a bit each."""
    task.save_table("candidates", settings)
    flat = np.concatenate(predictions, dtype=np.int16) if predictions else np.zeros(0, np.int16)
    pq.write_table(pa.table({"prediction": flat}), task.folder / "predictions.parquet")


def load_candidates(folder: Path) -> tuple[list[dict[str, Any]], np.ndarray]:
    """Each candidate's settings, and predictions as candidates × held-out rows."""
    settings = pq.read_table(folder / "candidates.parquet").to_pylist()
    flat = pq.read_table(folder / "predictions.parquet")["prediction"].to_numpy()
    return settings, flat.reshape(len(settings), -1 if settings else 0)
