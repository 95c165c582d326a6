"""Find the header among a file's rows, and account for each row below it that holds no data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab._phrases import counted, listed
from biaslab.tables.cells import MISSING_QUANTITY, cells_of
from biaslab.tables.names import plain_name

HEAD = 60
_NUMBER = r"\s*[+-]?[\d.,]*\d(?:e[+-]?\d+)?\s*"
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
_BRACKETED = re.compile(r"\(\D.*\)|\[\D.*\]")


def hits(cells: Sequence[str], columns: Sequence[str]) -> int:
    return len(set(map(plain_name, columns)) & set(map(plain_name, set(cells))))


def has_numbers(cells: Iterable[str]) -> bool:
    return any(re.fullmatch(_NUMBER, cell) for cell in cells)


def filled_cells(frame: pd.DataFrame) -> np.ndarray:
    """How many cells of each row hold something."""
    count = np.zeros(len(frame), int)
    for _, column in frame.items():
        if isinstance(column.dtype, pd.StringDtype):
            count += column.str.strip().fillna("").ne("").to_numpy(bool)
        elif column.dtype == object:
            count += ~(cells := cells_of(column)).among(("",))[cells.codes]
        else:
            count += column.notna().to_numpy()
    return count


def table_in(
    grid: pd.DataFrame,
    widths: np.ndarray | None,
    origin: str,
    columns: Sequence[str],
    names: Sequence[str] | None,
    notes: list[str],
) -> pd.DataFrame:
    """The rows of data under their header. `widths` has each record's number of fields."""
    filled, unit = filled_cells(grid), grid.index.name
    sizes = np.full(len(grid), grid.shape[1]) if widths is None else widths
    if not len(places := np.flatnonzero(filled)[:HEAD]):
        raise UserError(f"{origin} has no rows.")
    rows = [row[:size] for row, size in zip(_texts(grid.iloc[places]), sizes[places], strict=True)]
    above = _first_of_data(rows, names, origin) if names else _header_position(rows, columns)
    header, start = (list(names), places[above]) if names else (rows[above], places[above] + 1)
    if above:
        what = f"The rows of {origin} begin" if names else f"The header of {origin} is"
        titles = listed([" ".join(row).strip() for row in rows[:above]])
        notes.append(f"{what} on {unit} {grid.index[places[above]]}, below {titles}.")
    body, filled, sizes = grid.iloc[start:, : len(header)], filled[start:], sizes[start:]
    if (long := filled_cells(grid.iloc[start:, len(header) :]) > 0).any():
        raise UserError(
            f"{origin}, {unit} {body.index[long][0]} has {sizes[long][0]} fields, but the header "
            f"has {len(header)}. Name every column, and put quotes around a field that holds the "
            "separator."
        )
    if not filled.any():
        raise UserError(f"{origin} has no rows.")
    asides = _asides(body, header, filled)
    is_aside = np.any(list(asides.values()), axis=0)
    # An empty row is a row of data, unless it only sets a title or a remark apart.
    nearest = pd.Series(np.where(filled > 0, is_aside, np.nan))
    is_gap = (nearest.ffill().eq(1) | nearest.bfill().eq(1)).to_numpy()
    # In a file of one column, an empty line between two values is an empty cell.
    is_row = (sizes > 0) | ((len(header) == 1) & nearest.bfill().notna().to_numpy())
    kept = is_row & ~is_gap
    if not kept.any():
        raise UserError(f"{origin} has no rows.")
    named = max(place for place, name in enumerate(header) if name.strip()) + 1
    fates = {f"that {what}, and were passed over": rows for what, rows in asides.items()} | {
        "that end early, and were kept with the rest missing": kept
        & (filled > 0)
        & (sizes < named),
        # A stray quote joins rows, and so must not go unmentioned.
        "in which a quoted field runs over several lines": np.r_[np.diff(body.index) > 1, False],
    }
    for fate, found in fates.items():
        if found.any():
            first = body.index[found][0]
            notes.append(f"Rows of {origin} {fate}: {found.sum():,}, from {unit} {first}.")
    frame = (body if kept.all() else body[kept]).set_axis(header, axis=1)
    frame.attrs["interrupted"] = bool(is_aside[: np.flatnonzero(kept)[-1]].any())
    return frame


def _texts(frame: pd.DataFrame) -> list[list[str]]:
    return [[cell.strip() for cell in row] for row in frame.to_numpy().tolist()]


def _header_position(rows: list[list[str]], columns: Sequence[str]) -> int:
    widths = [sum(map(bool, cells)) for cells in rows]
    usual = sorted(widths)[len(widths) * 3 // 4]
    first = next(
        i for i, n in enumerate(widths) if n > 0.7 * usual or (n == usual - 1 and not rows[i][0])
    )
    best = max(range(first + 1), key=lambda i: (hits(rows[i], columns), i))
    if not columns or hits(rows[best], columns):
        return best
    # A row of data may hold a wanted name too, but then it looks like the rows below it.
    for i, cells in enumerate(rows[first + 1 : -1], first + 1):
        below = (pair for row in rows[i + 1 :] for pair in zip(cells, row, strict=False))
        is_names = hits(cells, columns) and not has_numbers(cells)
        if is_names and not any(name and name == cell for name, cell in below):
            return i
    return first


def _first_of_data(rows: list[list[str]], names: Sequence[str], origin: str) -> int:
    width = Counter(map(len, rows[::-1])).most_common(1)[0][0]
    if width < len(names) or any(rows[len(rows) // 2][len(names) :]):
        raise UserError(
            f"{origin} has {counted(width, 'column')}, but {counted(len(names), 'name')} for them. "
            "Give one name for each column, in order."
        )

    def is_title(cells: list[str]) -> bool:
        is_lone = sum(map(bool, cells)) == 1 and width > 2 and not has_numbers(cells)
        return len(cells) <= len(names) / 2 or is_lone

    first = next((i for i, cells in enumerate(rows) if not is_title(cells)), 0)
    top, below = rows[first], rows[first + 1 :]
    heads_numbers = any(
        len(cell) > 4 and all(has_numbers(row[i : i + 1]) for row in below)
        for i, cell in enumerate(top)
    )
    is_header = hits(top, names) == len(names) or (
        sum(map(bool, top)) == len(names) and not has_numbers(top) and heads_numbers
    )
    return first + 1 if is_header and below else first


def _asides(body: pd.DataFrame, header: list[str], filled: np.ndarray) -> dict[str, np.ndarray]:
    """Masks of the rows that hold something other than data."""
    places, first = np.flatnonzero(filled), body.iloc[:, 0].str.strip(" \t\ufeff")
    repeat, title, units, footer = np.zeros((4, len(body)), bool)
    alike = np.flatnonzero((first == header[0].strip()).to_numpy(bool) & (filled > 0))
    rest = [name.strip() for name in header[1:]]
    repeat[alike] = [row[1:] == rest for row in _texts(body.iloc[alike])]
    units[places[0]] = _are_units(_texts(body.iloc[places[:20]]))
    # A lone cell is a title above a repeated header, or as words in a column of numbers.
    is_lone = (filled == 1) & (first != "").to_numpy(bool) & (len(header) > 1)
    if is_lone.any():
        is_number = first.str.fullmatch(_NUMBER).to_numpy(bool)
        is_words = ~is_number & ~first.str.lower().isin(MISSING_QUANTITY).to_numpy()
        below = pd.Series(repeat, dtype="boolean").where((filled > 0) & ~is_lone).bfill()
        full = is_number[(filled > 1) & ~repeat]
        in_numbers = len(header) > 2 and full.sum() > 0.9 * len(full)
        title = is_lone & is_words & (below.fillna(False).to_numpy(bool) | in_numbers)
    for end in [*np.searchsorted(places, np.flatnonzero(repeat)[:HEAD]), len(places)]:
        section = places[:end][-20:]
        section = section if end == len(places) else section[~title[section]]
        if count := _footers(_texts(body.iloc[section]), filled[section - 1] == 0):
            footer[section[-count:]] = True
    return {
        "repeat the header": repeat,
        "give units": units,
        "give totals or remarks below the table": footer,
        "give the title of a section": title & ~footer & ~units,
    }


def _are_units(rows: list[list[str]]) -> bool:
    """Whether the first row has only dashes, or only units such as (years) or kg over numbers."""
    top, *below = rows
    if len(below) < 2 or len(top) < 2 or has_numbers(top):
        return False
    verdicts = []
    for cell, column in zip(top, zip(*below, strict=True), strict=True):
        if cell.lower() not in MISSING_QUANTITY:
            values = [value for value in column if value.lower() not in MISSING_QUANTITY]
            is_numeric = bool(values) and all(has_numbers([value]) for value in values)
            is_marked = _BRACKETED.fullmatch(cell) and not any(map(_BRACKETED.fullmatch, values))
            verdicts.append(is_marked or (is_numeric and not re.search(r"\d\d|^\W*\d", cell)))
    return not "".join(top).strip("-–—") or (bool(verdicts) and all(verdicts))


def _footers(rows: list[list[str]], below_blank: np.ndarray) -> int:
    """How many of the last rows are a total, or lone remarks below a blank row."""
    count = 0
    for back in range(1, len(rows) - 1):
        first, *others = filter(None, row := rows[-back])
        if not others and len(row) > 2 and row[0] and " " in first:
            count = back if below_blank[-back] else count
            continue
        is_total = _TOTAL.fullmatch(first) and all(re.search(r"\d", cell) for cell in others)
        is_new = not any(first in earlier for earlier in rows[:-back])
        return back if is_total and "" in row and is_new else count
    return count
