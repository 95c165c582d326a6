"""Turn tables, texts and vectors into matrices. An encoder's whole state is JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from biaslab._errors import UserError

MOST_LEVELS = 200
MOST_WORDS = 50_000
_BINS = 128

State = dict[str, Any]


@dataclass(frozen=True)
class Design:
    """`linear` is dense or sparse. For a table, `binned` has a number for each cell, or NaN.

    `owners` has the table's column behind each one of `linear`, and `categorical` those of `binned`
    whose numbers have no order.
    """

    linear: Any
    binned: np.ndarray | None = None
    owners: np.ndarray | None = None
    categorical: tuple[int, ...] = ()

    def __len__(self) -> int:
        return self.linear.shape[0]

    def take(self, rows: np.ndarray) -> "Design":
        binned = None if self.binned is None else self.binned[rows]
        return Design(self.linear[rows], binned, self.owners, self.categorical)

    def mean_square(self) -> float:
        """Of the rows' lengths. Penalties and learning rates scale with it."""
        values = self.linear.data if sparse.issparse(self.linear) else self.linear
        return max(float(np.square(values).sum(dtype=np.float64)) / len(self), 1e-12)


def fit_encoder(inputs: Any) -> State:
    """`inputs` is a typed table, an n × d array, or a list of texts."""
    if isinstance(inputs, pd.DataFrame):
        return {"kind": "table", "columns": [_column(inputs[name]) for name in inputs]}
    if isinstance(inputs, np.ndarray):
        mean, spread = inputs.mean(0, np.float64), inputs.std(0, np.float64)
        scale = np.where(spread > 1e-6 * spread.max(), spread, np.maximum(spread.max(), 1))
        return {"kind": "vectors", "mean": mean.tolist(), "scale": scale.tolist()}
    return _words(inputs)


def encode(state: State, inputs: Any) -> Design:
    """A table may lack columns, which then count as missing in every row."""
    if state["kind"] == "table":
        return _table_design(state["columns"], inputs)
    if state["kind"] == "vectors":
        mean, scale = (np.array(state[key], np.float32) for key in ("mean", "scale"))
        return Design((np.asarray(inputs, np.float32) - mean) / scale)
    vectorizer = _vectorizer(vocabulary=state["words"])
    vectorizer.idf_ = np.array(state["idf"], np.float32)
    return Design(vectorizer.transform(inputs))


def _column(values: pd.Series) -> State:
    state: State = {"name": values.name, "has_gaps": bool(values.isna().any())}
    if values.dtype.kind != "f":
        counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        return state | {"levels": counts.index[:MOST_LEVELS].tolist()}
    known = values.dropna().to_numpy() if values.notna().any() else np.zeros(1)
    edges = np.unique(known)
    if len(edges) > _BINS:
        edges = np.unique(np.quantile(known, np.linspace(0, 1, _BINS), method="lower"))
    size = max(np.abs(known).max(), 1e-300)  # So that squares of huge values stay finite.
    mean, spread = size * (known / size).mean(), size * (known / size).std()
    return state | {"edges": edges.tolist(), "mean": float(mean), "scale": float(spread) or 1.0}


def _table_design(columns: list[State], table: pd.DataFrame) -> Design:
    rows = len(table)
    binned = np.empty((rows, len(columns)), np.float32)
    blocks: list[Any] = []
    for index, column in enumerate(columns):
        name: str = column["name"]
        values = table[name] if name in table else pd.Series(np.nan, table.index)
        encoder = _categories if "levels" in column else _numbers
        binned[:, index], block = encoder(column, values)
        blocks.append(block)
    owners = np.repeat(np.arange(len(columns)), [block.shape[1] for block in blocks])
    categorical = tuple(index for index, column in enumerate(columns) if "levels" in column)
    if len(owners) > 3 * len(columns):
        linear = sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")
    else:
        linear = np.hstack([b.toarray() if sparse.issparse(b) else b for b in blocks])
    return Design(linear, binned, owners, categorical)


def _numbers(column: State, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Values past the training range count as its ends. A missing one is the mean, and flagged."""
    edges, numbers = np.array(column["edges"]), values.to_numpy(float)
    missing = np.isnan(numbers)
    scaled = (np.clip(numbers, edges[0], edges[-1]) - column["mean"]) / column["scale"]
    parts = [np.where(missing, 0, scaled), *([missing] if column["has_gaps"] else [])]
    bins = np.searchsorted(edges[:-1] / 2 + edges[1:] / 2, numbers)
    return np.where(missing, np.nan, bins), np.stack(parts, 1, dtype=np.float32)


def _categories(column: State, values: pd.Series) -> tuple[np.ndarray, Any]:
    """Missing is a level if training had it. A rare or unseen value has no level."""
    levels = column["levels"]
    codes = pd.Index(levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
    if column["has_gaps"]:
        codes[values.isna().to_numpy()] = len(levels)
    known = codes >= 0
    starts = np.r_[0, known.cumsum()].astype(np.int32)
    one_hot = sparse.csr_array(
        (np.ones(known.sum(), np.float32), codes[known].astype(np.int32), starts),
        shape=(len(codes), len(levels) + column["has_gaps"]),
    )
    return np.where(known, codes, np.nan), one_hot


def _words(texts: Sequence[str]) -> State:
    for fewest in (3, 1):
        try:
            vectorizer = _vectorizer(min_df=fewest, max_features=MOST_WORDS).fit(texts)
        except ValueError:
            continue
        words = vectorizer.get_feature_names_out().tolist()
        return {"kind": "words", "words": words, "idf": vectorizer.idf_.tolist()}
    raise UserError("The training texts hold no words. Check their column, or give a backbone.")


def _vectorizer(**options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **options)
