"""Find the features that other runs have computed for the same images or texts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from biaslab.data._inputs import content_digest
from biaslab.pipeline.task import Task
from biaslab.studies.shared.backbones.stored import FEATURES

_DIGESTS = "digests.npy"

Encode = Callable[[np.ndarray], np.ndarray]


def sparing(
    encode: Encode, task: Task, items: Sequence[Any], rows: np.ndarray, width: int
) -> Encode:
    """`encode` for any of these rising `rows`, but only for items that no earlier run has."""
    digests = np.array([content_digest(items, int(row)) for row in rows], "S16")
    np.save(task.folder / _DIGESTS, digests)
    source, place = np.full(len(rows), -1), np.zeros(len(rows), int)
    files: list[np.ndarray] = []
    for run in task.earlier:
        if _DIGESTS in run.record["files"]:
            theirs, first = np.unique(np.load(run.folder / _DIGESTS), return_index=True)
            if (is_new := (source < 0) & np.isin(digests, theirs)).any():
                source[is_new] = len(files)
                place[is_new] = first[np.searchsorted(theirs, digests[is_new])]
                files.append(np.load(run.folder / FEATURES, mmap_mode="r"))

    def features(batch: np.ndarray) -> np.ndarray:
        at, values = np.searchsorted(rows, batch), np.empty((len(batch), width), np.float32)
        for number in np.unique(source[at]):
            own = source[at] == number
            values[own] = encode(batch[own]) if number < 0 else files[number][place[at[own]]]
        return values

    return features
