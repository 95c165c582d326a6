"""Stratified, seeded choices of rows."""

import numpy as np

from biaslab._seeding import derive_seed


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
    ids: np.ndarray | None = None,
    *,
    keep: int = 1,
) -> np.ndarray:
    """A mask of about `share` of each stratum. Rows with the same id stay together.

    A stratum keeps `keep` ids back, and gives at least one if it has more than that.
    """
    strata = _strata(y, attribute)
    _, unit = np.unique(np.arange(len(y)) if ids is None else ids, return_inverse=True)
    # An id counts towards its rarest stratum, so that small groups reach every split.
    rarest_first = np.lexsort((strata, np.bincount(strata)[strata], unit))
    unit_strata = strata[rarest_first[np.unique(unit[rarest_first], return_index=True)[1]]]
    order = rng.permutation(len(unit_strata))
    rank, size = _ranks(unit_strata[order])
    chosen = np.empty(len(order), bool)
    chosen[order] = rank < np.minimum(np.maximum(np.rint(share * size), 1), size - keep)
    return chosen[unit]


def _strata(y: np.ndarray, attribute: np.ndarray | None) -> np.ndarray:
    cells = y if attribute is None else y * (attribute.max(initial=0) + 1) + attribute
    return np.unique(cells, return_inverse=True)[1]


def _ranks(strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, how many rows of its stratum come before it, and how many there are."""
    sizes = np.bincount(strata)
    order = np.argsort(strata, kind="stable")
    rank = np.empty(len(strata), np.int64)
    rank[order] = np.arange(len(strata)) - (sizes.cumsum() - sizes)[strata[order]]
    return rank, sizes[strata]
