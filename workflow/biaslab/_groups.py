"""Accuracy by group, for training, selection, metrics and audits alike."""

import numpy as np


def hits_by_group(right: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's count of rows, and how many of them are `right`, which is (..., n).

    `groups` has each row's number from 0, or is a boolean matrix of rows × groups that overlap.
    """
    if groups.ndim == 2:
        return groups.sum(0), right @ groups.astype(float)
    counts, rows = np.bincount(groups), right.reshape(-1, len(groups))
    hits = np.array([np.bincount(groups, each, len(counts)) for each in rows])
    return counts, hits.reshape(*right.shape[:-1], len(counts))


def worst_accuracy(right: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The lowest accuracy of a group that has rows, for each leading index."""
    counts, hits = hits_by_group(right, groups)
    return np.min(hits[..., counts > 0] / counts[counts > 0], axis=-1)
