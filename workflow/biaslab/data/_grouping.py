"""Form groups from one column: its values, or ranges of them where they are many."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab.data._cells import MISSING, Cells, cells_of
from biaslab.data._dates import date_text
from biaslab.data._quantities import Quantity, QuantityReader
from biaslab.data._spellings import category_codes, standard_truths, usual_spellings

MAX_GROUPS = 1_000
_FEW = 20
# The groups' names, and a function that gives a column's codes and which of its rows are missing.
Grouping = tuple[tuple[str, ...], Callable[[Any], tuple[np.ndarray, np.ndarray]]]


def grouping(column: Any, name: str, notes: list[str]) -> Grouping:
    cells = cells_of(column)
    try:
        quantity = _reader(column).detect(cells, name)
    except UserError:
        # A few values tell groups apart however they are read.
        if len(cells.texts) > _FEW:
            raise
        quantity = None
    if quantity:
        distinct = np.unique(quantity.values[~np.isnan(quantity.values)])
        if quantity.kind == "date" or len(distinct) > _FEW:
            return _by_size(quantity, distinct, cells, name, notes)
    return _by_spelling(cells, name, notes)


def _reader(column: Any) -> QuantityReader:
    return QuantityReader(
        (column if isinstance(column, pd.Series) else pd.Series(column)).to_frame()
    )


def _by_spelling(cells: Cells, name: str, notes: list[str]) -> Grouping:
    is_hopeless = len(cells.texts) > 10 * MAX_GROUPS
    names = () if is_hopeless else standard_truths(usual_spellings(cells, name, notes))
    if is_hopeless or len(names) > MAX_GROUPS:
        raise UserError(
            f"The group column {name!r} has {len(names) or len(cells.texts):,} values, and the "
            f"limit is {MAX_GROUPS:,}. Merge them into fewer, or name another column."
        )

    def place(column: Any) -> tuple[np.ndarray, np.ndarray]:
        others = cells_of(column)
        return category_codes(others, names)[others.codes], others.among(MISSING)[others.codes]

    return names, place


def _by_size(
    quantity: Quantity, distinct: np.ndarray, cells: Cells, name: str, notes: list[str]
) -> Grouping:
    show = date_text if quantity.kind == "date" else "{:.12g}".format
    notes += quantity.notes
    is_cut, whole = len(distinct) > _FEW, bool((distinct % 1 == 0).all())
    edges, names = distinct, tuple(map(show, distinct[:_FEW]))
    if is_cut:
        quartiles = np.nanquantile(quantity.values[cells.codes], [0.25, 0.5, 0.75], method="lower")
        # A largest value that most rows hold must still be set apart from the rest.
        edges = np.unique(np.minimum(quartiles, distinct[-2]))
        shown = list(map(show, edges))
        between = (f"over {low}, up to {high}" for low, high in pairwise(shown))
        names = (f"up to {shown[0]}", *between, f"over {shown[-1]}")
        notes.append(f"{name!r} has many values, and was cut at its quartiles: {', '.join(shown)}.")

    def place(column: Any) -> tuple[np.ndarray, np.ndarray]:
        others, read = cells_of(column), quantity
        if not others.texts.equals(cells.texts):
            read = _reader(column).read(quantity.kind, others, name, quantity.style, whole)
        values = read.values[others.codes]
        is_known = ~np.isnan(values) if is_cut else np.isin(values, edges)
        return np.where(is_known, np.searchsorted(edges, values), -1), np.isnan(values)

    return names, place
