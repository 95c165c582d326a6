"""Store a data set, one file per split, so that training need not open the test rows."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from biaslab.data.synthetic.dataset import Dataset
from biaslab.pipeline.task import Task


def generate(task: Task) -> None:
    options = task.params["options"]
    data: Dataset = task.function("source")(**options)
    splits = dict(data.splits)
    if data.simple is not None:
        _save(task.folder / "simple.npz", basis=data.simple)
        splits |= {f"{name}_shuffled": data.shuffled(name, options["seed"]) for name in data.splits}
    for name, split in splits.items():
        _save(task.folder / f"{name}.npz", x=split.x, y=split.y)
    task.metrics.update({f"{name}_rows": len(split.y) for name, split in data.splits.items()})
    task.notes.update(
        description=task.params["description"],
        planted=data.simple is not None,
        image_shape=data.image_shape,
    )


def _save(path: Path, **arrays: np.ndarray) -> None:
    """As np.savez_compressed, but at the fastest level."""
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array)
