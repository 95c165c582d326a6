"""Find where the table begins among a file's rows: below titles, with a header or none."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import pandas as pd

from biaslab._errors import UserError
from biaslab.data._column_names import counted, listed, plain_name
from biaslab.data._table_body import Record, filled, frame_of_body, has_numbers
from biaslab.data._table_limits import check_shape

HEAD = 60


def hits(cells: Sequence[str], columns: Sequence[str]) -> int:
    return len(set(map(plain_name, columns)) & set(map(plain_name, set(cells))))


def header_position(rows: Sequence[list[str]], columns: Sequence[str]) -> int:
    """Which of these rows, none of them blank, is the header."""
    widths = [filled(cells) for cells in rows]
    usual = sorted(widths)[len(widths) * 3 // 4]
    first = next(
        i
        for i, width in enumerate(widths)
        if width > 0.7 * usual or (width == usual - 1 and not rows[i][0].strip())
    )
    best = max(range(first + 1), key=lambda i: (hits(rows[i], columns), i))
    if not columns or hits(rows[best], columns):
        return best
    # A row of data may hold a wanted name too, but then it looks like the rows below it.
    for i in range(first + 1, len(rows)):
        cells = rows[i]
        if hits(cells, columns) and not has_numbers(cells):
            below = chain.from_iterable(zip(cells, row, strict=False) for row in rows[i + 1 :])
            if rows[i + 1 :] and not any(name == cell and name.strip() for name, cell in below):
                return i
    return first


def frame_of_records(
    records: Iterator[Record],
    origin: str,
    unit: str,
    columns: Sequence[str],
    names: Sequence[str] | None,
    notes: list[str],
) -> pd.DataFrame:
    """A frame of text, indexed by the `unit` (line or row) on which each row begins."""
    head: list[Record] = []
    for record in records:
        if head or filled(record[1]):
            head.append(record)
        if len(head) == HEAD:
            break
    if not head:
        raise UserError(f"{origin} has no rows.")
    check_shape(0, len(head[0][1]), origin)
    places = [i for i, (_, cells) in enumerate(head) if filled(cells)]
    rows = [head[i][1] for i in places]
    if names is None:
        position = header_position(rows, columns)
        header, start = rows[position], places[position] + 1
        if position:
            line, above = head[start - 1][0], _quoted(rows[:position])
            notes.append(f"The header of {origin} is on {unit} {line}, below {above}.")
    else:
        position = _first_of_data(rows, names, origin)
        header, start = list(names), places[position]
        if position:
            above = _quoted(rows[:position])
            notes.append(f"The rows of {origin} begin on {unit} {head[start][0]}, below {above}.")
    check_shape(0, len(header), origin)
    return frame_of_body(chain(head[start:], records), header, origin, unit, notes)


def _quoted(rows: list[list[str]]) -> str:
    return listed([" ".join(cells).strip() for cells in rows])


def _first_of_data(rows: list[list[str]], names: Sequence[str], origin: str) -> int:
    width = Counter(map(len, rows[::-1])).most_common(1)[0][0]
    middle = rows[len(rows) // 2]
    if width < len(names) or filled(middle[len(names) :]):
        raise UserError(
            f"{origin} has {counted(width, 'column')}, but {counted(len(names), 'name')} for them. "
            "Give one name for each column, in order."
        )

    def is_title(cells: list[str]) -> bool:
        is_lone = filled(cells) == 1 and width > 2 and not has_numbers(cells)
        return len(cells) <= len(names) / 2 or is_lone

    first = next((i for i, cells in enumerate(rows) if not is_title(cells)), 0)
    top, below = rows[first], rows[first + 1 :]
    is_header = hits(top, names) == len(names) or (
        filled(top) == len(names)
        and not has_numbers(top)
        and any(
            len(cell.strip()) > 4 and all(has_numbers(row[i : i + 1]) for row in below)
            for i, cell in enumerate(top)
        )
    )
    return first + 1 if is_header and below else first
