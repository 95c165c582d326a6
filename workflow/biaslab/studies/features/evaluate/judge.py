"""What scoring needs of a data set, whichever kind it is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Labels:
    """A split's truth. `groups` is each row's group, or a boolean matrix if they overlap.

    Only the `distinct` rows count towards group metrics, where a split repeats some.
    """

    y: np.ndarray
    attribute: np.ndarray | None
    groups: np.ndarray
    distinct: np.ndarray


@dataclass(frozen=True)
class Judge:
    """`score` takes a split's name and candidates × rows of predictions, and gives the data set's
    own metric for each. `about` holds its `title`, `score` (the metric in words), `chance` and,
    if it is known, `ceiling`.
    """

    labels: Callable[[str], Labels]
    score: Callable[[str, np.ndarray], np.ndarray]
    group_names: Mapping[int, str]
    about: Mapping[str, str | float]


def worst_accuracy(right: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """`worst_group_accuracy` for candidates × rows of whether each prediction is right."""
    members = (groups == each for each in np.unique(groups)) if groups.ndim == 1 else groups.T
    return np.min([right[:, rows].mean(1) for rows in members if rows.any()], axis=0)
