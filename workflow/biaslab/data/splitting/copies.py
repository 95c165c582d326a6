"""Find copies among rows, texts and images."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from biaslab._streams import stream
from biaslab._words import words_of

# So few different inputs are categories, and no split could keep them apart.
_FEW_INPUTS, _FEW_VALUES, _FEW_ROWS = 6, 12, 30
_SIMILAR_WORDS, _RARE = 0.6, 50
_SIMILAR_PIXELS, _AT_ONCE = 0.1, 2000
_WIDE = 200


@dataclass(frozen=True)
class Copies:
    """Labels that `exact` copies share, and labels that `near` ones do."""

    exact: np.ndarray
    near: np.ndarray

    def take(self, rows: np.ndarray) -> "Copies":
        return Copies(self.exact[rows], self.near[rows])

    def labels(self, y: np.ndarray) -> np.ndarray:
        """Near copies that make up much of a class are a template, and stay apart."""
        firsts = _firsts(self.exact)
        sizes = np.bincount(self.near[firsts], minlength=self.near.max() + 1)[self.near]
        in_class = np.bincount(y[firsts], minlength=y.max() + 1)[y]
        # A stray row of a small class makes no template of a cluster.
        largest = pd.Series(in_class).groupby(self.near).transform("max").to_numpy()
        near = np.where(sizes > np.maximum(10, largest / 4), -1, self.near)
        return join([self.exact, near], len(y))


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


def vector_copies(vectors: np.ndarray) -> Copies:
    is_wide = vectors.shape[1] > _WIDE
    codes = (
        equal_arrays(vectors) if is_wide else _equal_rows(pd.DataFrame(np.asarray(vectors, float)))
    )
    return Copies(codes, codes)


def row_copies(table: pd.DataFrame, dates: Collection[str] = ()) -> Copies:
    """Equal rows of typed inputs. A row that was loaded twice may differ in a status or a date."""
    exact = _equal_rows(table)
    fine = [name for name in table if name not in dates and table[name].nunique() > _FEW_VALUES]
    return Copies(exact, _equal_rows(table[fine]) if 2 <= len(fine) < table.shape[1] else exact)


def _equal_rows(table: pd.DataFrame) -> np.ndarray:
    """Labels for them, unless the table has too few possible rows to avoid them."""
    codes = _row_codes(table)
    distinct = codes.max() + 1
    if distinct == len(table):
        return codes
    if distinct > _FEW_INPUTS and any(_is_measured(table[name], distinct) for name in table):
        return codes
    is_one_category = any(table[name].nunique(dropna=False) == distinct for name in table)
    if distinct <= _FEW_ROWS or is_one_category:
        return np.arange(len(table))
    # Columns that are shuffled apart show how many repeats chance alone would give.
    rng = stream(0, "chance repeats")
    by_chance = _row_codes(table.apply(lambda column: rng.permutation(column.to_numpy()))).max() + 1
    is_chance = distinct > 0.75 * by_chance and len(table) - by_chance > (len(table) - distinct) / 2
    return np.arange(len(table)) if is_chance else codes


def text_copies(texts: Sequence[str]) -> Copies:
    """Equal texts, whatever their case and spacing, and a text with its light edits."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    codes = equal_inputs([" ".join(text.casefold().split()) for text in texts])
    distinct = [texts[row] for row in _firsts(codes)]
    if len(set(distinct)) < len(distinct):  # They are categories.
        return Copies(codes, codes)
    try:
        vectorizer = TfidfVectorizer(analyzer=words_of, sublinear_tf=True, dtype=np.float32)
        words = vectorizer.fit_transform(distinct)
    except ValueError:  # No text has a word.
        return Copies(codes, codes)
    # Only pairs that share rare words are compared, which keeps the cost linear.
    rare = normalize(words.multiply(words.getnnz(0) <= _RARE).tocsr())
    rare.eliminate_zeros()
    pairs = []
    for start in range(0, len(distinct), _AT_ONCE):
        first, second = (rare[start : start + _AT_ONCE] @ rare.T > _SIMILAR_WORDS / 2).nonzero()
        cosine = np.asarray(words[first + start].multiply(words[second]).sum(1)).ravel()
        pairs.append(np.stack([first + start, second])[:, cosine > _SIMILAR_WORDS])
    starts, ends = np.hstack(pairs)
    return Copies(codes, _components(starts, ends, len(distinct))[codes])


def image_copies(digests: Sequence[bytes], thumbnails: np.ndarray) -> Copies:
    """Equal pixels, and an image with its resized or recompressed versions.

    `thumbnails` is n × pixels × channels.
    """
    codes = equal_inputs(digests)
    firsts = _firsts(codes)
    if len({digests[row] for row in firsts}) < len(firsts):  # They are categories.
        return Copies(codes, codes)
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
    return Copies(codes, _components(starts, ends, len(firsts))[codes])


def _is_measured(column: pd.Series, distinct_rows: int) -> bool:
    """Whether its values are so fine that chance would hardly repeat one."""
    if column.dtype.kind != "f":
        return False
    values = column.dropna().unique()
    is_fine = len(values) > 1 and ((values % 1 > 0).any() or np.ptp(values) > 10 * len(values))
    return bool(
        is_fine and len(values) > min(distinct_rows / 2, max(distinct_rows / 5, _FEW_VALUES))
    )


def _row_codes(table: pd.DataFrame) -> np.ndarray:
    return pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]


def _firsts(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_index=True)[1]


def _components(starts: np.ndarray, ends: np.ndarray, rows: int) -> np.ndarray:
    from scipy.sparse import coo_array  # Slow to import, and a check of the file needs none.
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(rows, rows))
    return connected_components(graph, directed=False)[1]
