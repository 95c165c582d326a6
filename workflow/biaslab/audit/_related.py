"""Find rows that must stay on one side: those that share an id, and copies of one input."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_SIMILAR = 0.6
_RARE = 50


def join(labellings: Sequence[np.ndarray], rows: int) -> np.ndarray:
    """A number that rows share if a chain of equal labels joins them. -1 equals nothing."""
    starts, ends = [np.arange(rows)], [np.arange(rows)]
    for labels in labellings:
        members = np.flatnonzero(labels >= 0)
        _, first, place = np.unique(labels[members], return_index=True, return_inverse=True)
        starts.append(members)
        ends.append(members[first][place])
    return _components(np.concatenate(starts), np.concatenate(ends), rows)


def copies(inputs: Sequence[str], *, edited: bool) -> np.ndarray:
    """Labels for equal inputs and, if `edited`, for texts that are nearly equal.

    A text in one fold and its edit in another make validation scores wrong in either direction.
    A large cluster is a template, not a copy, and stays unlabelled.
    """
    codes, distinct = pd.factorize(pd.Series(inputs))
    labels = _near_copies(list(distinct))[codes] if edited else codes
    sizes = np.bincount(labels)[labels]
    return np.where((sizes > 1) & (sizes <= max(10, len(inputs) // 100)), labels, -1)


def _near_copies(texts: list[str]) -> np.ndarray:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    try:
        words = TfidfVectorizer(sublinear_tf=True, dtype=np.float32).fit_transform(texts)
    except ValueError:  # No text has a word.
        return np.arange(len(texts))
    # Only pairs that share rare words are compared, which keeps the cost linear.
    rare = normalize(words.multiply(words.getnnz(0) <= _RARE).tocsr())
    rare.eliminate_zeros()
    starts, ends = [], []
    for start in range(0, len(texts), 2000):
        first, second = (rare[start : start + 2000] @ rare.T > _SIMILAR / 2).nonzero()
        first += start
        close = np.asarray(words[first].multiply(words[second]).sum(1)).ravel() > _SIMILAR
        starts.append(first[close])
        ends.append(second[close])
    return _components(np.concatenate(starts), np.concatenate(ends), len(texts))


def _components(starts: np.ndarray, ends: np.ndarray, rows: int) -> np.ndarray:
    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(rows, rows))
    return connected_components(graph, directed=False)[1]
