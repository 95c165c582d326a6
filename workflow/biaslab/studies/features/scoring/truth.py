"""What scoring needs of a data set, whichever kind it is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class SplitLabels:
    """`groups` is each row's group, or a boolean matrix if they overlap.

    Where a split repeats some rows, the group methods are scored on the `distinct` ones.
    """

    y: np.ndarray
    attribute: np.ndarray | None
    groups: np.ndarray
    distinct: np.ndarray


@dataclass(frozen=True)
class Truth:
    """`score` takes a split's name and candidates × rows of predictions, and gives the data set's
    own `metric` for each. `about` gives its `title`, `score` (the metric in words), `chance` and,
    if it is known, `ceiling`.
    """

    labels: Callable[[str], SplitLabels]
    metric: str
    score: Callable[[str, np.ndarray], np.ndarray]
    group_names: Mapping[int, str]
    about: Callable[[], Mapping[str, str | float]]
