"""Seeded samples, splits and folds."""

from dataclasses import dataclass

import numpy as np

from biaslab._seeding import derive_seed

_STRETCHES = 5


@dataclass(frozen=True)
class Related:
    """Rows of one unit stay on one side. `time` orders the units, if rows must be split by it."""

    units: np.ndarray
    time: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Related":
        return Related(self.units[rows], None if self.time is None else self.time[rows])

    def blocks(self) -> np.ndarray:
        """What a fold may not divide: the units, or else a few stretches of time."""
        if self.time is None:
            return self.units
        ends = np.quantile(self.time, np.arange(1, _STRETCHES) / _STRETCHES, method="lower")
        return np.searchsorted(ends, self.time)


def generator(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, purpose))


def stratified_sample(
    y: np.ndarray, attribute: np.ndarray | None, rows: int, rng: np.random.Generator
) -> np.ndarray:
    """The sorted numbers of at most `rows` rows.

    Every class gets a row first, then every stratum, and the rest go by the strata's shares.
    """
    if rows < 1:
        raise ValueError(f"rows must be at least 1, not {rows}.")
    order = rng.permutation(len(y))
    rank, size = _ranks(_strata(y, attribute)[order])
    priority = np.where(rank == 0, -1.0, (rank + 0.5) / size)
    priority[_ranks(y[order])[0] == 0] = -2.0
    return np.sort(order[np.argsort(priority, kind="stable")[:rows]])


def split_off(
    y: np.ndarray,
    share: float,
    rng: np.random.Generator,
    attribute: np.ndarray | None = None,
    related: Related | None = None,
    *,
    keep: int = 1,
) -> np.ndarray:
    """A mask of about `share` of each class × attribute, or of the latest rows if they have a time.

    A stratum keeps `keep` units back, and gives at least one if it has more than that.
    """
    if related is not None and related.time is not None:
        return related.time > np.quantile(related.time, 1 - share, method="lower")
    units = np.arange(len(y)) if related is None else related.units
    # Where groups are too small to divide, classes alone keep their shares.
    for finest in (None,) if attribute is None else (attribute, None):
        unit, strata = _unit_strata(_strata(y, finest), units)
        rows = np.bincount(unit)
        wanted = np.rint(share * np.bincount(strata, rows))[strata]
        order = rng.permutation(len(rows))
        # A unit that would overfill the share alone, such as every empty text, comes last.
        order = order[np.argsort(rows[order] > np.maximum(wanted[order], 1), kind="stable")]
        rank, size = _ranks(strata[order])
        before = _ranks(strata[order], rows[order])[0]
        chosen = np.empty(len(order), bool)
        fits = (before + rows[order] / 2 <= wanted[order]) | (rank == 0)
        chosen[order] = fits & (rank < size - keep)
        if chosen[unit].mean() >= share / 2:
            break
    return chosen[unit]


def deal_folds(
    strata: np.ndarray, units: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's fold. Every stratum is spread evenly, and no unit is divided."""
    unit, strata = _unit_strata(strata, units)
    order = np.lexsort((rng.random(len(strata)), strata))
    return (np.argsort(order) % count)[unit]


def _unit_strata(strata: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's unit from 0, and each unit's rarest stratum, so small ones reach all sides."""
    _, unit = np.unique(units, return_inverse=True)
    rarest_first = np.lexsort((strata, np.bincount(strata)[strata], unit))
    return unit, strata[rarest_first[np.unique(unit[rarest_first], return_index=True)[1]]]


def _strata(y: np.ndarray, attribute: np.ndarray | None) -> np.ndarray:
    cells = y if attribute is None else y * (attribute.max(initial=0) + 1) + attribute
    return np.unique(cells, return_inverse=True)[1]


def _ranks(strata: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the weight of the rows of its stratum that come before it, and of them all."""
    weights = np.ones(len(strata), np.int64) if weights is None else weights
    sizes, order = np.bincount(strata, weights), np.argsort(strata, kind="stable")
    before = np.empty(len(strata))
    earlier_strata = (sizes.cumsum() - sizes)[strata[order]]
    before[order] = weights[order].cumsum() - weights[order] - earlier_strata
    return before, sizes[strata]
