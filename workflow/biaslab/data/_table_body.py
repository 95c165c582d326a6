"""Gather the rows below a header, and account for each one that holds no data."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import pandas as pd
import pyarrow as pa

from biaslab._errors import UserError
from biaslab.data._cells import MISSING_QUANTITY

# Where a row begins in its file, and its cells.
Record = tuple[int, list[str]]
_CELLS_AT_ONCE = 50_000
_NEIGHBOURS = 20
_NUMBER = re.compile(r"\s*[+-]?[\d.,]*\d(e[+-]?\d+)?\s*")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
_BRACKETED = re.compile(r"\(\D.*\)|\[\D.*\]")
_FATES = {
    "blank": "that were blank, and passed over",
    "repeat": "that repeat the header, and were passed over",
    "units": "that give units, and were passed over",
    "footer": "that give totals or remarks below the table, and were passed over",
    "short": "that end early, and were kept with the rest missing",
    "long": "in which a quoted field runs over several lines",
}


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def has_numbers(cells: Iterable[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def frame_of_body(
    records: Iterable[Record], header: list[str], origin: str, unit: str, notes: list[str]
) -> pd.DataFrame:
    fates: dict[str, list[int]] = defaultdict(list)
    rows = _rows(records, header, f"{origin}, {unit}", fates)
    # Arrow holds a cell in a few bytes, where a Python string takes fifty.
    chunks: list[list[pa.Array]] = [[] for _ in header]
    lines: list[int] = []
    while batch := list(islice(rows, max(_CELLS_AT_ONCE // len(header), 200))):
        lines += (line for line, _ in batch)
        columns = zip(*(cells for _, cells in batch), strict=False)
        for chunk, values in zip(chunks, columns, strict=False):
            chunk.append(pa.array(values, pa.large_string()))
    if not lines:
        raise UserError(f"{origin} has no rows.")
    table = pa.table([pa.chunked_array(chunk) for chunk in chunks], header)
    start = int(_has_units(_texts(table[:_NEIGHBOURS])))
    stop = len(lines) - _footers(_texts(table[-_NEIGHBOURS:]), lines, fates["blank"])
    fates["units"], fates["footer"] = lines[:start], lines[stop:]
    fates["short"] = [line for line in fates["short"] if lines[start] <= line <= lines[stop - 1]]
    fates["blank"] = [line for line in fates["blank"] if line < lines[-1]] + fates["bare"]
    for fate, what in _FATES.items():
        if found := set(fates[fate]):
            notes.append(f"Rows of {origin} {what}: {len(found):,}, from {unit} {min(found)}.")
    arrays = (column.combine_chunks() for column in table[start:stop].columns)
    frame = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowStringArray, arrays))))
    return frame.set_axis(header, axis=1).set_axis(pd.Index(lines[start:stop], name=unit))


def _rows(
    records: Iterable[Record], header: list[str], place: str, fates: dict[str, list[int]]
) -> Iterator[Record]:
    width, previous = len(header), None
    first, *rest = (cell.strip() for cell in header)
    named = max(i for i, cell in enumerate(header) if cell.strip()) + 1
    for line, cells in records:
        # A stray quote joins rows, and so must not go unmentioned.
        if previous and line > previous + 1:
            fates["long"].append(previous)
        previous, start = line, cells[0].strip() if cells else ""
        if not start and not filled(cells):
            fates["blank"].append(line)
            if len(cells) > 1:
                fates["bare"].append(line)
        elif len(cells) > width and filled(cells[width:]):
            raise UserError(
                f"{place} {line} has {len(cells)} fields, but the header has {width}. "
                "Name every column, and put quotes around a field that holds the separator."
            )
        elif start.lstrip("\ufeff") == first and [cell.strip() for cell in cells[1:width]] == rest:
            fates["repeat"].append(line)
        else:
            if len(cells) < named:
                fates["short"].append(line)
            yield line, cells if len(cells) >= width else cells + [""] * (width - len(cells))


def _texts(table: pa.Table) -> list[list[str]]:
    columns = (map(str.strip, column.to_pylist()) for column in table.columns)
    return [list(row) for row in zip(*columns, strict=True)]


def _has_units(rows: list[list[str]]) -> bool:
    """Whether the first row has only dashes, or only units such as (years) or kg over numbers."""
    top, *below = rows
    if len(below) < 2 or len(top) < 2 or has_numbers(top):
        return False
    if not "".join(top).strip("-–—"):
        return True
    verdicts = []
    for cell, column in zip(top, zip(*below, strict=True), strict=True):
        if cell.lower() not in MISSING_QUANTITY:
            values = [value for value in column if value.lower() not in MISSING_QUANTITY]
            is_numeric = bool(values) and all(map(_NUMBER.fullmatch, values))
            is_marked = _BRACKETED.fullmatch(cell) and not any(map(_BRACKETED.fullmatch, values))
            verdicts.append(is_marked or (is_numeric and not re.search(r"\d\d|^\W*\d", cell)))
    return bool(verdicts) and all(verdicts)


def _footers(rows: list[list[str]], lines: list[int], blank: list[int]) -> int:
    """How many of the last rows are a total, or lone remarks below a blank row."""
    count, gaps = 0, set(blank)
    for back in range(1, len(rows) - 1):
        first, *others = (cell for cell in rows[-back] if cell)
        if not others and len(rows[-back]) > 2 and rows[-back][0] and " " in first:
            count = back if lines[-back] - 1 in gaps else count
            continue
        is_total = _TOTAL.fullmatch(first) and all(re.search(r"\d", cell) for cell in others)
        has_gaps = "" in rows[-back]
        if is_total and has_gaps and not any(first in row for row in rows[:-back]):
            count = back
        break
    return count
