"""Find copies among rows, texts and images. Each function gives labels that copies share."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from biaslab._streams import stream
from biaslab._words import words_of

# So few different inputs are categories, and no split could keep them apart.
_FEW_INPUTS, _FEW_ROWS = 6, 30
_SIMILAR_WORDS, _RARE = 0.6, 50
_SIMILAR_PIXELS, _AT_ONCE = 0.1, 2000
_WIDE = 200


def join(labellings: Sequence[np.ndarray], rows: int) -> np.ndarray:
    """A number that rows share if a chain of equal labels joins them. -1 equals nothing."""
    starts, ends = [np.arange(rows)], [np.arange(rows)]
    for labels in labellings:
        members = np.flatnonzero(labels >= 0)
        _, first, place = np.unique(labels[members], return_index=True, return_inverse=True)
        starts.append(members)
        ends.append(members[first][place])
    return _components(np.concatenate(starts), np.concatenate(ends), rows)


def equal_inputs(keys: Sequence[Any]) -> np.ndarray:
    codes, distinct = pd.factorize(pd.Series(keys, dtype=object))
    is_categories = len(distinct) <= min(_FEW_INPUTS, len(codes) / 5)
    return np.arange(len(codes)) if is_categories else codes


def equal_arrays(arrays: np.ndarray) -> np.ndarray:
    return equal_inputs([hashlib.blake2b(row.tobytes(), digest_size=16).digest() for row in arrays])


def vector_copies(vectors: np.ndarray) -> np.ndarray:
    if vectors.shape[1] > _WIDE:
        return equal_arrays(vectors)
    return row_copies(pd.DataFrame(np.asarray(vectors, float)))


def row_copies(table: pd.DataFrame) -> np.ndarray:
    """Equal rows of typed inputs, unless the table has too few possible rows to avoid them."""
    codes = _row_codes(table)
    distinct = codes.max() + 1
    measured = [name for name in table if _is_measured(table[name], distinct)]
    if len(measured) >= 3 and len(measured) < table.shape[1]:
        # A row that was loaded twice may differ in a status or a date.
        return _small_clusters(codes, _row_codes(table[measured])[_firsts(codes)])
    if distinct == len(table) or (measured and distinct > _FEW_INPUTS):
        return codes
    is_one_category = any(table[name].nunique(dropna=False) == distinct for name in table)
    if distinct <= _FEW_ROWS or is_one_category:
        return np.arange(len(table))
    # Columns that are shuffled apart show how many repeats chance alone would give.
    rng = stream(0, "chance repeats")
    by_chance = _row_codes(table.apply(lambda column: rng.permutation(column.to_numpy()))).max() + 1
    is_chance = distinct > 0.75 * by_chance and len(table) - by_chance > (len(table) - distinct) / 2
    return np.arange(len(table)) if is_chance else codes


def text_copies(texts: Sequence[str]) -> np.ndarray:
    """Equal texts, whatever their case and spacing, and a text with its light edits."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    codes = equal_inputs([" ".join(text.casefold().split()) for text in texts])
    distinct = [texts[row] for row in _firsts(codes)]
    if len(set(distinct)) < len(distinct):  # They are categories.
        return codes
    try:
        vectorizer = TfidfVectorizer(analyzer=words_of, sublinear_tf=True, dtype=np.float32)
        words = vectorizer.fit_transform(distinct)
    except ValueError:  # No text has a word.
        return codes
    # Only pairs that share rare words are compared, which keeps the cost linear.
    rare = normalize(words.multiply(words.getnnz(0) <= _RARE).tocsr())
    rare.eliminate_zeros()
    pairs = []
    for start in range(0, len(distinct), _AT_ONCE):
        first, second = (rare[start : start + _AT_ONCE] @ rare.T > _SIMILAR_WORDS / 2).nonzero()
        cosine = np.asarray(words[first + start].multiply(words[second]).sum(1)).ravel()
        pairs.append(np.stack([first + start, second])[:, cosine > _SIMILAR_WORDS])
    starts, ends = np.hstack(pairs)
    return _small_clusters(codes, _components(starts, ends, len(distinct)))


def image_copies(digests: Sequence[bytes], thumbnails: np.ndarray) -> np.ndarray:
    """Equal pixels, and an image with its resized or recompressed versions.

    `thumbnails` is n × pixels × channels.
    """
    codes = equal_inputs(digests)
    firsts = _firsts(codes)
    if len({digests[row] for row in firsts}) < len(firsts):  # They are categories.
        return codes
    pixels = thumbnails[firsts]
    contrast = np.square(pixels - pixels.mean(1, keepdims=True)).sum((1, 2))
    # Copies have nearly the same contrast, so only neighbours in that order are compared.
    order, pairs = np.argsort(contrast), []
    for start in range(0, len(order), _AT_ONCE // 2):
        rows = order[start : start + _AT_ONCE]
        x = pixels[rows].reshape(len(rows), -1).astype(float)
        lengths = np.square(x).sum(1)
        distance = lengths[:, None] + lengths - 2 * x @ x.T
        pairs.append(rows[np.argwhere(distance < _SIMILAR_PIXELS**2 * contrast[rows]).T])
    starts, ends = np.hstack(pairs)
    return _small_clusters(codes, _components(starts, ends, len(firsts)))


def _is_measured(column: pd.Series, distinct_rows: int) -> bool:
    """Whether its values are so fine that chance would hardly repeat one."""
    if column.dtype.kind != "f":
        return False
    values = column.dropna().unique()
    is_fine = len(values) > 1 and ((values % 1 > 0).any() or np.ptp(values) > 10 * len(values))
    return bool(is_fine and len(values) > min(distinct_rows / 2, max(distinct_rows / 5, 12)))


def _row_codes(table: pd.DataFrame) -> np.ndarray:
    return pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]


def _firsts(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_index=True)[1]


def _small_clusters(codes: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """`clusters` joins the distinct `codes`. A large one is a template, whose inputs stay apart."""
    is_small = np.bincount(clusters)[clusters] <= max(10, len(clusters) // 100)
    return np.where(is_small, clusters, len(clusters) + np.arange(len(clusters)))[codes]


def _components(starts: np.ndarray, ends: np.ndarray, rows: int) -> np.ndarray:
    from scipy.sparse import coo_array  # Slow to import, and a check of the file needs none.
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(rows, rows))
    return connected_components(graph, directed=False)[1]
