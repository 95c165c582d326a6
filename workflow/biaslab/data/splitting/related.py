"""Find the rows of a user's data that a split must keep together, or keep in order."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab._phrases import counted
from biaslab._streams import stream
from biaslab.data.splitting.copies import join
from biaslab.data.splitting.draws import Related
from biaslab.data.splitting.time_order import find_time
from biaslab.tables.categories import find_categories
from biaslab.tables.cells import MISSING_QUANTITY, cells_of
from biaslab.tables.kinds import infer_kinds, name_words

_CLOCK_NAME = re.compile(
    r"(.*\W)?((time|date)+(stamp|step)?|epoch|ts|seconds)(\W.*)?|.* at|t|day|week|month|year|frame"
    r"|period|step"
)
_MOST_SERIES = 10
_SUMMARIES = 8


def find_related(
    y: np.ndarray,
    copies: np.ndarray,
    inputs: pd.DataFrame,
    columns: pd.DataFrame,
    notes: list[str],
    *,
    ids: np.ndarray | None = None,
    kinds: Mapping[str, str] | None = None,
) -> Related:
    """`copies` and `ids` are labels, and `inputs` is typed. Identifiers and dates are looked for
    among `columns`, which are as the file has them. `kinds` has those that are known already.
    """
    if count := (np.bincount(copies)[copies] > 1).sum():
        notes.append(
            f"{counted(count, 'row')} are copies or near copies of others. They stay together in "
            "every split and fold that is drawn."
        )
    units, clocks = join([copies] if ids is None else [copies, ids], len(y)), {}
    identifiers = []
    for name in columns.columns:
        kind, values = _kind_and_clock(columns, name, (kinds or {}).get(name))
        if kind == "identifier":
            identifiers.append((name, id_labels(columns[name], placeholders=True)))
        if values is not None:
            clocks[name] = values
    # People come before products, which would chain everybody together.
    for name, labels in sorted(identifiers, key=lambda each: -len(np.unique(each[1]))):
        joined = join([units, labels], len(y))
        if np.bincount(joined).max() > max(len(y) / 2, np.bincount(units).max()):
            notes.append(f"{name!r} chains most rows together, so a split cannot follow it.")
        elif joined.max() < units.max():
            notes.append(f"Rows with the same {name!r} stay together in every split that is drawn.")
            units = joined
    if not (found := find_time(y, units, inputs, clocks, _series(columns, clocks))):
        return Related(units)
    notes.append(f"Rows resemble their neighbours by {found[1]}, so splits and folds go by time.")
    return Related(units, found[0])


def id_labels(column: pd.Series, *, placeholders: bool = False) -> np.ndarray:
    """Equal for one id, and -1 for none. With `placeholders`, a very common value is none."""
    cells = cells_of(column)
    if len(cells.texts) == len(column):
        return np.full(len(column), -1)
    labels = find_categories(cells, "", []).codes(cells).clip(-1)
    if placeholders:
        is_common = (cells.counts > len(column) / 5) & (len(cells.texts) > 20)
        labels[is_common | cells.among(MISSING_QUANTITY)] = -1
    return labels[cells.codes]


def summaries(vectors: np.ndarray) -> pd.DataFrame:
    """A few random projections of embeddings or thumbnails, in which a drift would show."""
    flat = vectors.reshape(len(vectors), -1)
    directions = stream(0, "summaries").standard_normal((flat.shape[1], _SUMMARIES), np.float32)
    pieces = np.array_split(flat, 1 + len(flat) // 10_000)
    return pd.DataFrame(np.vstack([piece @ directions for piece in pieces]))


def _series(columns: pd.DataFrame, clocks: Collection[str]) -> list[np.ndarray]:
    """The codes of columns with few values, such as a station or a shop."""
    others = (columns[name] for name in columns.columns if name not in clocks)
    codes = (cells_of(each).codes for each in others if len(cells_of(each.head(1000)).texts) < 500)
    return [*islice((c for c in codes if 0 < c.max() < len(c) / 5), _MOST_SERIES)]


def _kind_and_clock(
    columns: pd.DataFrame, name: str, kind: str | None
) -> tuple[str | None, np.ndarray | None]:
    is_named = bool(_CLOCK_NAME.fullmatch(name_words(name)))
    if kind in (None, "date") or is_named:
        # A column that is no input may be unreadable, which is why the user left it out.
        with suppress(UserError):
            found = infer_kinds(columns, [name], {name: kind} if kind else None)
            kind = found.kinds[name]
            if is_named and kind == "identifier":  # It counts the rows.
                found = infer_kinds(columns, [name], {name: "number"})
            if kind == "date" or (is_named and found.kinds[name] in ("number", "duration")):
                return kind, found.schema.apply(columns)[name].to_numpy()
    return kind, None
