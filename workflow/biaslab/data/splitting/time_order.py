"""Notice rows in time order that resemble their neighbours, which a random split would flatter."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from biaslab._streams import stream

_FEWEST_PAIRS, _MOST_PAIRS, _FEWEST_CHANGES = 50, 20_000, 10
_MOST_COLUMNS = 200
# Neighbours differ by this share of what rows further apart do, by this many standard errors.
_RESEMBLANCE, _SURE = 0.5, 5


def find_time(
    y: np.ndarray,
    units: np.ndarray,
    inputs: pd.DataFrame,
    clocks: Mapping[str, np.ndarray],
    series: list[np.ndarray],
) -> tuple[np.ndarray, str] | None:
    """Each row's place in time from 0 to 1, and the order that gave it, if there is one.

    `inputs` is a typed table. The orders tried are those of `clocks`, and then the file's own.
    `series` has the codes of columns that may tell several series or blocks apart.
    """
    numbers = inputs.select_dtypes("number").iloc[:, :_MOST_COLUMNS]
    numbers = numbers.drop(columns=list(clocks), errors="ignore")
    for name, clock, order, count in _orders(clocks, series, len(y)):
        # A sorted file resembles itself too, so only rows of one class and one block are compared.
        blocks = [c for c in series if np.count_nonzero(np.diff(c[order])) <= 2 * c.max()]
        near, far = _pairs(order, units, int(y.max()) + 1)
        trios = np.vstack([near, far[1]])
        is_alike = np.all([np.ptp(codes[trios], axis=0) == 0 for codes in (y, *blocks)], axis=0)
        if (name and _has_runs(y, near, far, count)) or any(
            _drifts(column.to_numpy(), near[:, is_alike], far[:, is_alike])
            for _, column in numbers.items()
        ):
            return _places(clock, y, units), repr(name) if name else "their order in the file"
    return None


def _orders(
    clocks: Mapping[str, np.ndarray], series: list[np.ndarray], rows: int
) -> Iterator[tuple[str, np.ndarray, np.ndarray, int]]:
    """Several sensors or shops may share one clock, and then each is a series of its own.

    Each order comes with its name, its clock and its number of series.
    """
    shuffled = stream(0, "equal times").random(rows)
    for name, clock in clocks.items():
        known = ~np.isnan(clock)
        for within in (np.zeros(rows, int), *series):
            order = np.lexsort((shuffled, clock, within))
            yield name, np.where(known, clock, -np.inf), order[known[order]], within.max() + 1
    yield "", np.arange(rows), np.arange(rows), 1


def _pairs(order: np.ndarray, units: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows with their next neighbours, and the same rows with ones further on."""
    rng = stream(0, "neighbours")
    furthest = max(20, len(order) // (20 * classes))
    places = rng.permutation(max(len(order) - furthest, 0))[:_MOST_PAIRS]
    near = order[np.stack([places, places + 1])]
    far = order[np.stack([places, places + rng.integers(furthest // 2, furthest, len(places))])]
    apart = units[near[0]] != units[near[1]]
    return near[:, apart], far[:, apart]


def _drifts(values: np.ndarray, near: np.ndarray, far: np.ndarray) -> bool:
    # A column that mostly moves one way is what the file is sorted by, or follows from that.
    for pairs, share in ((near, 0.2), (far, 0.3)):
        steps = values[pairs[1]] - values[pairs[0]]
        rises, falls = (steps > 0).sum(), (steps < 0).sum()
        if min(rises, falls) < max(_FEWEST_CHANGES, share * (rises + falls)):
            return False
    ranks = pd.Series(values[np.vstack([near, far[1]])].ravel()).rank().to_numpy()
    first, second, third = ranks.reshape(3, -1)
    return _is_closer(np.square(first - second), np.square(first - third))


def _has_runs(y: np.ndarray, near: np.ndarray, far: np.ndarray, series: int) -> bool:
    """A label that changes only a few times is a function of the date, which a model may learn."""
    changes, later = (1.0 * (y[pair[0]] != y[pair[1]]) for pair in (near, far))
    fewest = (_FEWEST_CHANGES + 3 * (series - 1)) * min(_MOST_PAIRS / len(y), 1)
    return changes.sum() >= fewest and _is_closer(changes, later)


def _is_closer(near: np.ndarray, far: np.ndarray) -> bool:
    known = ~np.isnan(near + far)
    if known.sum() < _FEWEST_PAIRS:
        return False
    near, far = near[known], far[known]
    error = (far - near).std() / len(near) ** 0.5
    return bool(near.mean() < min(_RESEMBLANCE * far.mean(), far.mean() - _SURE * error))


def _places(clock: np.ndarray, y: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Where classes were recorded one after another, each has a time of its own."""
    places = pd.Series(clock).rank(pct=True)
    common = np.flatnonzero(np.bincount(y) >= len(y) / (5 * (y.max() + 1)))
    if not all(np.isin(common, y[side]).all() for side in (places <= 0.6, places > 0.8)):
        places = pd.Series(clock).groupby(y).rank(pct=True)
    return places.groupby(units).transform("mean").to_numpy()
