"""Read a column of numbers, dates or durations in one way, or say that nothing decides which."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from biaslab._errors import UserError
from biaslab._phrases import counted, listed
from biaslab.tables import notation
from biaslab.tables.cells import MISSING_QUANTITY, Cells, cells_of, matching
from biaslab.tables.notation import Readings

QUANTITIES = {"number": notation.numbers, "date": notation.dates, "duration": notation.durations}
STYLES = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    "day": "with the day first",
    "month": "with the month first",
    "minutes": "as minutes and seconds",
}
_PROBLEMS = {
    "number": "may have decimals or a thousands separator. Save the numbers with a decimal point "
    "and no thousands separators, or save the table as xlsx",
    "date": "may have the day or the month first. Write the dates as 2024-12-31, or save the table "
    "as xlsx",
}
_BOUND = (
    r"(?i)^([<>≤≥]=?|under|over|below|above|(less|more) than) *"
    r"|(\d) *(\+| (or|and) (more|over|older|above|up|less|fewer|under|below))$"
)
_UNIT = r"^(?P<number>.*[\d+]) ?(?P<unit>[a-zA-Zµ°][a-zA-Z°/²³ ]{0,14})\.?$"
_USUAL_UNIT = re.compile(r"[kcmµ]?[gml]|lb|oz|ft|in|mi|mph|km/h|°[cf]|[kmgt]b|k|year|yr|month")
_INFINITE = ("inf", "+inf", "-inf", "infinity", "-infinity")
_READABLE_SHARE, _FEW, _SAMPLE = 0.9, 20, 200


@dataclass(frozen=True)
class Writing:
    """How a column was written in training, which settles the cells that a later file leaves open.

    `style` is None if no cell showed one. With `unbounded`, a cell such as 90+ is no number.
    """

    kind: str
    style: str | None = None
    whole: bool = False
    unit: str = ""
    unbounded: bool = False


@dataclass(frozen=True)
class Quantity:
    """`values` has a float for each distinct text."""

    writing: Writing
    values: np.ndarray
    notes: list[str]


class QuantityReader:
    """Reads the columns of one table, in which each may show how the others are written."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def detect(self, cells: Cells, name: str, kind: str | None = None) -> Quantity | None:
        """The column as `kind`, or else as the kind that nearly all of its distinct values are."""
        if kind is None and not matching(cells.texts[:_SAMPLE], r"(?s).*[\d０-９].*").any():
            return None  # Words, of which a wide table may have thousands of columns.
        if kind is None and matching(cells.texts, r"-?\d*\.?\d*").all():
            return self.read(cells, name, Writing("number"), is_new=True)
        unit, others = _units(cells)
        kind = kind or _likeliest(cells, unit)
        if others and kind in (None, "number") and len(cells.texts) > _FEW:
            raise UserError(
                f"{name!r} mixes the units {listed([unit, *others])}. Write its numbers in one "
                "unit, or leave the column out."
            )
        if kind is None or (others and kind == "number"):
            return None
        return self.read(cells, name, Writing(kind, unit=unit * (kind == "number")), is_new=True)

    def read(self, cells: Cells, name: str, trained: Writing, *, is_new: bool = False) -> Quantity:
        kind, notes = trained.kind, list[str]()
        texts = _bare(cells.texts, trained) if kind == "number" else cells.texts
        readings = QUANTITIES[kind](texts)
        first, second = readings.values()
        shown, doubtful = _styles_shown(readings), np.abs(first - second) > 0
        style = next(iter(shown)) if len(shown) == 1 else None
        if kind == "duration":  # Beside 1:02:03, 4:05 is minutes. Beside 01:02:03 it is a time.
            is_short = is_new and doubtful.any() and matching(texts, r"[1-9]:\d\d:\d\d").any()
            style = "minutes" if is_short else trained.style or "hours"
        elif doubtful.any():
            example = cells.texts[int(doubtful.argmax())].as_py()
            if not shown:
                has_whole = bool((first == second).any())
                style = self._usual_style(example, trained, is_new, has_whole, name, notes)
            if style is None:
                row = self._frame.index[int(doubtful[cells.codes].argmax())]
                place = f"{self._frame.index.name or 'row'} {row}"
                raise UserError(f"In {name!r}, {example!r} ({place}) {_PROBLEMS[kind]}.")
        values = np.where(doubtful, readings[style], np.nan) if style else first
        values = np.where(doubtful, values, np.fmin(first, second))
        if kind == "number":
            values[cells.among(("true",))], values[cells.among(("false",))] = 1, 0
            if bounds := cells.where(_is_bound(cells.texts) & ~np.isnan(values)):
                notes.append(f"In {name!r}, a bound was read as its number: {listed(bounds)}.")
        elif kind == "date" and np.isnan(values).all():
            values = notation.days_of_serials(np.fmin(*notation.numbers(texts).values()))
            if not np.isnan(values).all():
                notes.append(f"The numbers in {name!r} were read as a spreadsheet's dates.")
        elif kind == "date" and is_new and _straddles_centuries(texts, values):
            raise UserError(
                f"{name!r} has years of two digits on both sides of 68, which would be read as "
                "2068 and 1969. Write the years with four digits."
            )
        if (bad := np.isnan(values) & ~cells.among(MISSING_QUANTITY)).any():
            notes.append(
                f"{name!r} has {counted(cells.counts[bad].sum(), 'cell')} with no usable {kind}, "
                f"taken as missing: {listed(cells.where(bad))}."
            )
        return Quantity(Writing(kind, style, are_whole(values), trained.unit), values, notes)

    def _usual_style(
        self, text: str, trained: Writing, is_new: bool, mixed: bool, name: str, notes: list[str]
    ) -> str | None:
        """Where no cell of the column shows it. `mixed` says that other cells are whole numbers."""
        separator, style = self._frame.attrs.get("separator"), None
        if len(elsewhere := self._styles_in_table[trained.kind]) == 1:
            (style,) = elsewhere
        elif trained.kind == "date":
            style = "day" if "." in text[:3] else trained.style
        elif "." in text:
            # Semicolons come from places where 1.234, beside 567, is a thousand and more.
            is_open = (
                trained.whole or trained.style == "," or (is_new and mixed and separator == ";")
            )
            if separator in (",", None) or not is_open:
                style = "."
            elif trained.whole and trained.style == ",":
                style = ","
        elif is_new or trained.whole:
            style = "." if separator == "," or (not is_new and separator != ";") else None
        elif separator == ";" or (trained.style == "," and separator != ","):
            style = ","
        if style and not (style == "." and "." in text and separator != ";"):
            notes.append(f"In {name!r}, values such as {text!r} were read {STYLES[style]}.")
        return style

    @cached_property
    def _styles_in_table(self) -> dict[str, set[str]]:
        shown: dict[str, set[str]] = {kind: set() for kind in QUANTITIES}
        for _, column in self._frame.items():
            if kind := _likeliest(cells := cells_of(column), ""):
                shown[kind] |= _styles_shown(QUANTITIES[kind](cells.texts))
        return shown


def are_whole(values: np.ndarray) -> bool:
    return not (values % 1 > 0).any()


def _straddles_centuries(texts: pa.Array, days: np.ndarray) -> bool:
    years = 1970 + days[~matching(texts, r".*\d{4}.*")] / 365.25
    return bool((years < 1980).any() and (years > 2058).any())


def _styles_shown(readings: Readings) -> set[str]:
    """The styles in which some cell must be read."""
    either = np.isnan(np.stack(list(readings.values()))).any(axis=0)
    return {style for style, values in readings.items() if (either & ~np.isnan(values)).any()}


def _likeliest(cells: Cells, unit: str) -> str | None:
    texts = cells.texts.filter(~cells.among((*MISSING_QUANTITY, *_INFINITE)))
    texts = texts[:: max(len(texts) // (10 * _SAMPLE), 1)]
    # Among a few values, such as <=50K or the grade 2+, a bound is a category.
    if not len(texts) or _is_bound(texts).mean() > (0.5 if len(texts) > _FEW else 0):
        return None
    shares = {}
    for kind, reader in QUANTITIES.items():
        readings = reader(_bare(texts, Writing(kind, unit=unit)) if kind == "number" else texts)
        shares[kind] = (~np.isnan(np.fmin(*readings.values()))).mean()
        if shares[kind] == 1:
            break
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= _READABLE_SHARE else None


def _units(cells: Cells) -> tuple[str, list[str]]:
    """The unit after the column's numbers, and any others. 2B beside 2 is a code, and has none."""
    texts = cells.texts.filter(~cells.among(MISSING_QUANTITY))
    texts = texts[:: max(len(texts) // (100 * _SAMPLE), 1)]
    units = Counter(_unit_names(pc.extract_regex(texts, _UNIT).drop_null()).to_pylist())
    usual = [unit for unit, _ in units.most_common() if _USUAL_UNIT.fullmatch(unit)]
    plain = matching(texts, r"[\d.,]*[1-9][\d.,]*").sum()
    marked = sum(map(units.__getitem__, usual))
    if marked > plain and marked + plain >= _READABLE_SHARE * len(texts):
        # 900 beside 1.2k is not in thousands.
        return usual[0], usual[1:] + ["none"] * bool(plain and len(usual[0]) == 1)
    unit, count = (units.most_common(1) or [("", 0)])[0]
    return unit if count > _FEW and not plain and count >= _READABLE_SHARE * len(texts) else "", []


def _unit_names(parts: pa.StructArray) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(parts.field("unit")), r"([a-z]{2})s$", r"\1")


def _is_bound(texts: pa.Array) -> np.ndarray:
    return matching(texts, f".*({_BOUND}).*")


def _bare(texts: pa.Array, writing: Writing) -> pa.Array:
    """Numbers without their unit, and without the sign of a bound."""
    if writing.unit:
        parts = pc.extract_regex(texts, _UNIT)
        has_unit = pc.and_(parts.is_valid(), pc.equal(_unit_names(parts), writing.unit))
        texts = pc.if_else(has_unit, parts.field("number"), texts)
    return texts if writing.unbounded else pc.replace_substring_regex(texts, _BOUND, r"\3")
