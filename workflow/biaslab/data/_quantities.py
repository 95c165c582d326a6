"""Choose between the two ways to read 1,234 or 01/02/2024, or say that nothing decides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from biaslab._errors import UserError
from biaslab.data._cells import MISSING_QUANTITY, Cells, cells_of
from biaslab.data._dates import date_readings, days_of_numbers
from biaslab.data._numbers import number_readings

Kind = Literal["number", "date"]
_READERS: dict[Kind, Callable[[pa.Array], dict[str, np.ndarray]]] = {
    "number": number_readings,
    "date": date_readings,
}
STYLES = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    "day": "with the day first",
    "month": "with the month first",
}
_PROBLEMS = {
    "number": "may have decimals or a thousands separator. Save the numbers with a decimal point "
    "and no thousands separators, or save the table as xlsx",
    "date": "may have the day or the month first. Write the dates as 2024-12-31, or save the table "
    "as xlsx",
}
_INFINITE = ("inf", "+inf", "-inf", "infinity", "-infinity")
_READABLE_SHARE = 0.9
_SAMPLE = 200


@dataclass(frozen=True)
class Quantity:
    """`values` has a float for each distinct text. `style` is None if no cell depends on it."""

    kind: Kind
    values: np.ndarray
    style: str | None
    notes: list[str]


class QuantityReader:
    """Reads the columns of one table, in which each may show how the others are written."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self._separator = frame.attrs.get("separator")
        self._shown: dict[Kind, set[str]] = {}

    def detect(self, cells: Cells, name: str) -> Quantity | None:
        """The column's numbers or dates, if nearly all of its distinct values are such."""
        for kind in _READERS:
            if readings := _readings_if_mostly(kind, cells):
                return self._choose(kind, readings, cells, name, None, None)
        return None

    def read(self, kind: Kind, cells: Cells, name: str, style: str | None, whole: bool) -> Quantity:
        """A column that, in training, was written in `style`, and had `whole` numbers or not."""
        quantity = self._choose(kind, _READERS[kind](cells.texts), cells, name, style, whole)
        values = quantity.values
        if kind == "number":
            values[cells.among(("true",))], values[cells.among(("false",))] = 1, 0
        elif np.isnan(values).all():
            values[:] = days_of_numbers(np.fmin(*number_readings(cells.texts).values()))
            if not np.isnan(values).all():
                quantity.notes.append(
                    f"The numbers in {name!r} were read as a spreadsheet's dates."
                )
        return quantity

    def _choose(
        self,
        kind: Kind,
        readings: dict[str, np.ndarray],
        cells: Cells,
        name: str,
        trained: str | None,
        whole: bool | None,
    ) -> Quantity:
        first, second = readings.values()
        values = np.where(np.isnan(first), second, first)
        shown = _styles_shown(readings)
        style = next(iter(shown)) if len(shown) == 1 else None
        doubtful = np.abs(first - second) > 0
        if not doubtful.any():
            return Quantity(kind, values, style, [])
        notes, example = [], cells.texts[int(doubtful.argmax())].as_py()
        if not shown:
            if len(elsewhere := self._styles_in_table(kind)) == 1:
                (style,) = elsewhere
            elif kind == "date":
                style = "day" if "." in example[:3] else trained
            else:
                has_whole = bool((first == second).any())
                style = _usual_mark(example, self._separator, trained, whole, has_whole)
            is_obvious = style == "." and "." in example and self._separator != ";"
            if style and not is_obvious:
                notes.append(f"In {name!r}, values such as {example!r} were read {STYLES[style]}.")
        if style is None:
            row = self._frame.index[int(doubtful[cells.codes].argmax())]
            place = f"{self._frame.index.name or 'row'} {row}"
            raise UserError(f"In {name!r}, {example!r} ({place}) {_PROBLEMS[kind]}.")
        return Quantity(kind, np.where(doubtful, readings[style], values), style, notes)

    def _styles_in_table(self, kind: Kind) -> set[str]:
        if kind not in self._shown:
            columns = (cells_of(column) for _, column in self._frame.items())
            readings = filter(None, (_readings_if_mostly(kind, cells) for cells in columns))
            self._shown[kind] = set().union(*map(_styles_shown, readings))
        return self._shown[kind]


def _usual_mark(
    example: str, separator: str | None, trained: str | None, whole: bool | None, has_whole: bool
) -> str | None:
    """The decimal mark where no cell shows it. `whole` is None in training."""
    if "." in example:
        if separator in (",", None):
            return "."
        if whole:
            return "," if trained == "," else None
        # Semicolons come from places where 1.234, beside 567, is a thousand and more.
        return None if trained == "," or (whole is None and has_whole and separator == ";") else "."
    if whole is None:
        return "." if separator == "," else None
    if whole:
        return None if separator == ";" else "."
    return "," if separator == ";" or (trained == "," and separator != ",") else None


def _styles_shown(readings: dict[str, np.ndarray]) -> set[str]:
    """The styles in which some cell must be read."""
    either = np.isnan(np.stack(list(readings.values()))).any(axis=0)
    return {style for style, values in readings.items() if (either & ~np.isnan(values)).any()}


def _readings_if_mostly(kind: Kind, cells: Cells) -> dict[str, np.ndarray] | None:
    present = ~cells.among((*MISSING_QUANTITY, *_INFINITE))

    def is_readable(readings: dict[str, np.ndarray]) -> np.ndarray:
        return ~np.isnan(np.fmin(*readings.values()))

    if not present.any():
        return None
    # A column of long texts is turned down without reading them all.
    if len(cells.texts) > 10 * _SAMPLE:
        sample = cells.texts.take(np.flatnonzero(present)[:: len(cells.texts) // _SAMPLE])
        if not is_readable(_READERS[kind](sample)).any():
            return None
    readings = _READERS[kind](cells.texts)
    return readings if is_readable(readings)[present].mean() >= _READABLE_SHARE else None
