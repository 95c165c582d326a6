"""Read the columns that say which class, group and split each row is in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab.data._assembly import split_name
from biaslab.data._cells import MISSING, Cells, cells_of
from biaslab.data._column_names import counted, listed
from biaslab.data._dates import date_text
from biaslab.data._numbers import number_readings
from biaslab.data._quantities import Quantity, QuantityReader
from biaslab.data._spellings import category_codes, spelling_key, tidy, usual_spellings

MAX_CLASSES = 1_000
MAX_GROUPS = 1_000
MISSING_GROUP = "(missing)"
_FEW_NUMBERS = 20
_SPLITS = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class Labels:
    """`codes` has each row's place in `classes`, or -1 where it has none."""

    codes: np.ndarray
    classes: tuple[str, ...]
    notes: list[str]
    _encode: Callable[[Any], np.ndarray] = field(repr=False)

    def encode(self, column: Any) -> np.ndarray:
        """The codes of another column, such as predictions. An unknown value is -1."""
        return self._encode(column)


def read_labels(column: Any, name: str) -> Labels:
    cells, notes = cells_of(column), list[str]()
    missing = cells.among(MISSING)
    if missing.all():
        raise UserError(f"The label {name!r} is empty in every row. Name the column of classes.")
    _refuse_if_no_classes(cells, ~missing, name)
    classes = tuple(usual_spellings(cells, name, notes))
    if missing.any():
        markers = sorted(set(cells.where(missing)) - {""})
        written = f" (written {listed(markers)})" if markers else ""
        notes.append(
            f"{name!r} is missing in {counted(cells.counts[missing].sum(), 'row')}{written}."
        )
    if len(classes) == 1:
        raise UserError(
            f"The label {name!r} has only one class, {listed(classes)}, so there is nothing to tell "
            f"apart. {' '.join([*notes, 'Add'])} rows of another class, or name another column."
        )
    if len(classes) > MAX_CLASSES:
        raise UserError(_too_many_classes(name, len(classes)))

    def encode(other: Any) -> np.ndarray:
        others = cells_of(other)
        return category_codes(others, classes)[others.codes]

    return Labels(category_codes(cells, classes)[cells.codes], classes, notes, encode)


def _refuse_if_no_classes(cells: Cells, present: np.ndarray, name: str) -> None:
    rows = cells.counts[present].sum()
    values = np.fmin(*number_readings(cells.texts.filter(present)).values())
    numbers = np.unique(values[~np.isnan(values)])
    is_scattered = present.sum() > max(_FEW_NUMBERS, rows / 3)
    if np.isnan(values).mean() < 0.1:
        has_fractions = (numbers % 1 != 0).any() and len(numbers) > min(_FEW_NUMBERS, rows / 2)
        if has_fractions or is_scattered or len(numbers) > MAX_CLASSES:
            raise UserError(
                f"The label {name!r} looks continuous: it has {len(numbers):,} different numbers, "
                f"from {numbers[0]:g} to {numbers[-1]:g}. biaslab audits classifiers, with at most "
                f"{MAX_CLASSES:,} classes. Cut it into classes, such as above and below a threshold."
            )
    # Spellings of one class are merged later, so only a count far past the limit is refused here.
    if present.sum() > 10 * MAX_CLASSES:
        raise UserError(_too_many_classes(name, present.sum()))
    if is_scattered and len({spelling_key(text) for text in cells.where(present)}) > rows / 2:
        raise UserError(
            f"The label {name!r} has {present.sum():,} different values in {rows:,} rows, which is "
            "too many classes to learn. Name the column of classes, or merge the rare ones."
        )


def _too_many_classes(name: str, count: int) -> str:
    return (
        f"The label {name!r} has {count:,} classes, and the limit is {MAX_CLASSES:,}. "
        "Merge the rare ones, or name another column."
    )


def read_groups(column: Any, name: str) -> Labels:
    """Rows with a missing value are a group. Many numbers or dates are cut at their quartiles."""
    series = column if isinstance(column, pd.Series) else pd.Series(column)
    cells, notes = cells_of(series), list[str]()
    quantity = QuantityReader(series.to_frame()).detect(cells, name) if _may_be_cut(cells) else None
    if quantity and len(np.unique(quantity.values)) > _FEW_NUMBERS:
        names, place = _ranges(quantity, cells, name, notes)
    else:
        names, place = _values(cells, name, notes)

    def encode(other: Any) -> np.ndarray:
        codes, is_missing = place(other if isinstance(other, pd.Series) else pd.Series(other))
        return np.where(is_missing & (MISSING_GROUP in classes), len(names), codes)

    count = place(series)[1].sum()
    classes = (*names, MISSING_GROUP) if count else names
    if count:
        notes.append(f"{name!r} is missing in {counted(count, 'row')}: the group {MISSING_GROUP}.")
    if len(classes) < 2:
        raise UserError(
            f"The group column {name!r} has one value only, {listed(classes)}. Name another column."
        )
    return Labels(encode(series), classes, notes, encode)


# A column's codes, and which of its rows are missing.
Placer = Callable[[pd.Series], tuple[np.ndarray, np.ndarray]]


def _may_be_cut(cells: Cells) -> bool:
    return len(cells.texts) > _FEW_NUMBERS


def _values(cells: Cells, name: str, notes: list[str]) -> tuple[tuple[str, ...], Placer]:
    is_hopeless = len(cells.texts) > 10 * MAX_GROUPS
    names = () if is_hopeless else tuple(usual_spellings(cells, name, notes))
    if is_hopeless or len(names) > MAX_GROUPS:
        raise UserError(
            f"The group column {name!r} has {len(names) or len(cells.texts):,} values, and the "
            f"limit is {MAX_GROUPS:,}. Merge them into fewer, or name another column."
        )

    def place(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        others = cells_of(column)
        return category_codes(others, names)[others.codes], others.among(MISSING)[others.codes]

    return names, place


def _ranges(
    quantity: Quantity, cells: Cells, name: str, notes: list[str]
) -> tuple[tuple[str, ...], Placer]:
    values = quantity.values[cells.codes]
    values = values[~np.isnan(values)]
    edges = np.unique(np.quantile(values, [0.25, 0.5, 0.75], method="lower"))
    # A largest value that most rows hold must still be set apart from the rest.
    top = values.max()
    edges = np.unique(np.where(edges == top, values[values < top].max(), edges))
    shown = [date_text(edge) if quantity.kind == "date" else f"{edge:.12g}" for edge in edges]
    between = (f"over {low}, up to {high}" for low, high in pairwise(shown))
    notes += quantity.notes
    notes.append(f"{name!r} has many values, and was cut at its quartiles: {', '.join(shown)}.")
    whole = bool((values % 1 == 0).all())

    def place(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        others = cells_of(column)
        if others.texts.equals(cells.texts):
            read = quantity.values[others.codes]
        else:
            reader = QuantityReader(column.to_frame())
            read = reader.read(quantity.kind, others, name, quantity.style, whole).values[
                others.codes
            ]
        return np.where(np.isnan(read), -1, np.searchsorted(edges, read)), np.isnan(read)

    return (f"up to {shown[0]}", *between, f"over {shown[-1]}"), place


def read_splits(column: Any, name: str) -> np.ndarray:
    """Each row's split: train, val or test, and the empty text where the cell is missing."""
    cells = cells_of(column)
    present = ~cells.among(MISSING)
    written = [tidy(text) for text in cells.where(present)]
    codes = dict(zip("012", _SPLITS, strict=True)) if set(written) == set("012") else {}
    names = np.full(len(present), "", "U5")
    for position, text in zip(np.flatnonzero(present), written, strict=True):
        if (split := codes.get(text) or split_name(text)) not in _SPLITS:
            raise UserError(
                f"The split column {name!r} holds {listed([text])}, which is no split. Write "
                "train, val or test, or leave the cell empty."
            )
        names[position] = split
    return names[cells.codes]
