"""What kind each column of a table is, and how to type another table in the same way."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab.data._cells import MISSING, MISSING_QUANTITY, Cells, cells_of
from biaslab.data._column_names import counted, listed, plain_name, positions
from biaslab.data._quantities import STYLES, Quantity, QuantityReader
from biaslab.data._spellings import (
    category_codes,
    spelling_key,
    standard_truths,
    tidy,
    usual_spellings,
)
from biaslab.data._table_limits import check_shape

USABLE = ("number", "category", "date")
_FORMAT = 1
_ENOUGH_ROWS = 20
_MANY_IDS = 100
_WORDS_OF_TEXT = 4
# Chinese and Japanese have no spaces, and about two characters to a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")
_ID_NAME = re.compile(r"(^|[ .])(id|uuid|guid)$|^id[ .]")
_SERIAL_NAME = re.compile(r"(^| )(no\.?|nr\.?|number|key|code)$")
_TREATMENTS = {
    "date": "Dates, used as a number of days",
    "text": "Left out as free text",
    "identifier": "Left out as identifiers, which name rows rather than describe them",
    "constant": "Left out for having one value only",
    "empty": "Left out for being empty",
}


@dataclass(frozen=True)
class Column:
    kind: str
    # The decimal mark, or which of day and month comes first. With `whole`, it settles only the
    # cells that a later file leaves open.
    style: str | None = None
    whole: bool = False
    spellings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    columns: Mapping[str, Column]
    notes: list[str] = field(default_factory=list, compare=False)

    @property
    def kinds(self) -> dict[str, str]:
        return {name: column.kind for name, column in self.columns.items()}

    def keep(self, names: Iterable[str]) -> "Schema":
        kept = set(names)
        return Schema({n: column for n, column in self.columns.items() if n in kept}, self.notes)

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The usable columns: floats with NaN, days since 1970, and categories with None.

        A category that training did not have stays as it is. `attrs["notes"]` tells of those, and
        of cells that could not be read.
        """
        usable = {name: column for name, column in self.columns.items() if column.kind in USABLE}
        reader, typed, notes = QuantityReader(frame), {}, list[str]()
        for name, position in positions(usable, frame.columns, "The table").items():
            column, cells = usable[name], cells_of(frame.iloc[:, position])
            if column.kind == "category":
                values = _categories(cells, name, column.spellings, notes)
            else:
                values = _quantities(cells, name, column, reader, notes)
            typed[name] = pd.Series(values[cells.codes], dtype=values.dtype)
        result = pd.DataFrame(typed, pd.RangeIndex(len(frame))).set_axis(frame.index)
        result.attrs["notes"] = notes
        return result

    def to_json(self) -> str:
        columns = [
            {"name": name} | {key: value for key, value in vars(column).items() if value}
            for name, column in self.columns.items()
        ]
        return json.dumps({"format": _FORMAT, "columns": columns, "notes": self.notes})

    @classmethod
    def from_json(cls, text: str) -> "Schema":
        try:
            stored = json.loads(text)
            is_newer = stored["format"] > _FORMAT
            columns = {} if is_newer else {c["name"]: _stored_column(c) for c in stored["columns"]}
        except (ValueError, KeyError, TypeError):
            raise UserError("The model's schema is damaged. Run the audit again.") from None
        if is_newer:
            raise UserError("The model was saved by a newer biaslab. Upgrade biaslab to use it.")
        return cls(columns, stored.get("notes", []))


def infer_schema(frame: pd.DataFrame, columns: Iterable[str]) -> Schema:
    check_shape(*frame.shape, "The table")
    reader, found, notes, gaps = QuantityReader(frame), {}, list[str](), []
    for label, position in positions(columns, frame.columns, "The table").items():
        name, cells = str(label), cells_of(frame.iloc[:, position])
        quantity, remarks = reader.detect(cells, name), list[str]()
        column = quantity and _quantity_column(quantity, cells, name, remarks)
        found[name] = column = column or _worded_column(cells, name, remarks)
        if column.kind in USABLE:
            notes += remarks
            missing = cells.among(MISSING if column.kind == "category" else MISSING_QUANTITY)
            if count := cells.counts[missing].sum():
                markers = sorted(set(cells.where(missing)) - {""})
                written = f", written {listed(markers)}" if markers else ""
                gaps.append(f"{name!r} ({count:,}{written})")
    if gaps:
        more = f" and {counted(len(gaps) - 20, 'more column')}" if len(gaps) > 20 else ""
        notes.append(f"Rows with missing values were kept: {', '.join(gaps[:20])}{more}.")
    for style in (",", "day", "month"):
        if names := [name for name, column in found.items() if column.style == style]:
            notes.append(f"Read {STYLES[style]}: {listed(names, 20)}.")
    for kind, treatment in _TREATMENTS.items():
        if names := [name for name, column in found.items() if column.kind == kind]:
            notes.append(f"{treatment}: {listed(names, 20)}.")
    return Schema(found, notes)


def _stored_column(stored: dict[str, Any]) -> Column:
    spellings = tuple(stored.get("spellings", ()))
    return Column(stored["kind"], stored.get("style"), stored.get("whole", False), spellings)


def _quantity_column(
    quantity: Quantity, cells: Cells, name: str, notes: list[str]
) -> Column | None:
    """None for numbers that are codes of a few things."""
    is_read = ~np.isnan(quantity.values)
    distinct, rows = np.unique(quantity.values[is_read]), cells.counts[is_read].sum()
    if len(distinct) == 1 and is_read.all():
        return Column("constant")
    whole = quantity.kind == "number" and bool((distinct % 1 == 0).all())
    if whole:
        if _is_named_id(name):
            return Column("identifier") if len(distinct) > min(_MANY_IDS, rows / 2) else None
        is_count = np.ptp(distinct) < 1.1 * rows or _SERIAL_NAME.search(_words(name))
        is_index = re.match(r"unnamed\b|index$", plain_name(name))
        if len(distinct) == rows and ((is_count and rows >= _ENOUGH_ROWS) or is_index):
            return Column("identifier")
    notes += quantity.notes + _unreadable(quantity, cells, name)
    return Column(quantity.kind, quantity.style, whole)


def _worded_column(cells: Cells, name: str, notes: list[str]) -> Column:
    present = ~cells.among(MISSING)
    if not present.any():
        return Column("empty")
    distinct, rows = int(present.sum()), cells.counts[present].sum()
    if distinct <= _MANY_IDS:
        distinct = len({spelling_key(text) for text in cells.where(present)})
    if distinct == 1 and present.all():
        return Column("constant")
    is_scattered = distinct > rows / 2 and rows >= _ENOUGH_ROWS
    if is_scattered or distinct > _MANY_IDS:
        sample = cells.texts.filter(present)[:1000].to_pylist()
        words = np.mean([len(_WORD.findall(text)) for text in sample])
        if words >= _WORDS_OF_TEXT * (1 if is_scattered else 3):
            return Column("text")
        if is_scattered or _is_named_id(name):
            return Column("identifier")
    return Column("category", spellings=standard_truths(usual_spellings(cells, name, notes)))


def _words(name: str) -> str:
    return plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _is_named_id(name: str) -> bool:
    return bool(_ID_NAME.search(_words(name)))


def _categories(
    cells: Cells, name: str, spellings: tuple[str, ...], notes: list[str]
) -> np.ndarray:
    codes = category_codes(cells, spellings)
    values = np.array([*spellings, None], object)[codes]
    if (unseen := (codes < 0) & ~cells.among(MISSING)).any():
        values[unseen] = [tidy(text) for text in cells.where(unseen)]
        notes.append(
            f"{name!r} has {counted(cells.counts[unseen].sum(), 'cell')} with a category that "
            f"training did not have: {listed(sorted(set(values[unseen])))}."
        )
    return values


def _quantities(
    cells: Cells, name: str, column: Column, reader: QuantityReader, notes: list[str]
) -> np.ndarray:
    kind: Any = column.kind
    quantity = reader.read(kind, cells, name, column.style, column.whole)
    present = ~cells.among(MISSING_QUANTITY)
    if cells.counts[present].sum() >= _ENOUGH_ROWS and np.isnan(quantity.values).all():
        raise UserError(
            f"{name!r} held {kind}s in training, but here it holds {listed(cells.where(present))}. "
            "Check that the columns are named in the right order, and written as in training."
        )
    notes += quantity.notes + _unreadable(quantity, cells, name)
    return quantity.values


def _unreadable(quantity: Quantity, cells: Cells, name: str) -> list[str]:
    bad = np.isnan(quantity.values) & ~cells.among(MISSING_QUANTITY)
    if not bad.any():
        return []
    return [
        f"{name!r} has {counted(cells.counts[bad].sum(), 'cell')} with no usable {quantity.kind}, "
        f"taken as missing: {listed(cells.where(bad))}."
    ]
