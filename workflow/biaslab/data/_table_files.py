"""Read a table as people save it: delimited text, JSON Lines, Parquet or a workbook."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from biaslab._errors import UserError
from biaslab.data._cells import cell_text, cells_of
from biaslab.data._column_names import counted, distinct_names, positions
from biaslab.data._delimited import choose_separator, delimited_records, lines_of
from biaslab.data._file_text import decoded, file_content
from biaslab.data._table_body import has_numbers
from biaslab.data._table_layout import frame_of_records
from biaslab.data._table_limits import check_shape

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: Path | str,
    columns: Sequence[str],
    *,
    separator: str | None = None,
    encoding: str | None = None,
    names: Sequence[str] | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Every row that is not blank, with each of `columns` under the name that was asked for.

    `names` are for a file with no header. The index says where a row is in the file, and is named
    `line` or `row`. Cells of delimited files and workbooks are text. `attrs["notes"]` has a
    sentence for each thing that was assumed, and `attrs["separator"]` the separator, if any.
    """
    path, notes = Path(path), list[str]()
    content, origin, names = (
        file_content(path),
        path.name,
        names if any(map(str.strip, names or ())) else None,
    )
    used = None
    if content.startswith(_WORKBOOKS):
        from biaslab.data._workbooks import sheet_records

        records = sheet_records(content, origin, columns, sheet, notes)
        frame = frame_of_records(records, origin, "row", columns, names, notes)
    elif content.startswith(b"PAR1"):
        frame = _stored(_parquet(content, origin), names, origin, notes)
    else:
        text = _unfenced(decoded(content, origin, encoding, notes))
        del content
        is_named_json = origin.lower().removesuffix(".gz").endswith(("json", "jsonl"))
        if is_named_json or re.match(r'\s*(\[\s*)?\{\s*"', text):
            frame = _stored(_json(text, origin), names, origin, notes)
        else:
            used = choose_separator(text, columns, names, separator)
            records = delimited_records(text, used, origin)
            frame = frame_of_records(records, origin, "line", columns, names, notes)
    frame = _named(frame, columns, origin, notes)
    check_shape(*frame.shape, origin)
    frame.attrs = {"notes": notes, "separator": used}
    return frame


def _unfenced(text: str) -> str:
    """Without the code fence that comes along when a table is copied from Markdown."""
    if text.startswith("```") and text.rstrip().endswith("\n```"):
        return text.rstrip()[text.index("\n") : -3]
    return text


def _named(
    frame: pd.DataFrame, columns: Sequence[str], origin: str, notes: list[str]
) -> pd.DataFrame:
    header = [cell_text(name).strip() for name in frame.columns]
    # Spreadsheets save empty columns beside a table.
    kept = [i for i, name in enumerate(header) if name or not _blank(frame.iloc[:, i]).all()]
    header = [header[i] for i in kept]
    advice = " If it has no header, give the columns' names: --columns, or `columns` in a config."
    advice = advice if has_numbers(header) else ""
    unique = distinct_names(header, notes)
    given = [new if new in columns else old for old, new in zip(header, unique, strict=True)]
    found = positions(columns, given, origin, advice)
    # Two spellings of one name are one column, which is then there twice.
    for column, position in found.items():
        if unique[position] not in found:
            unique[position] = column
        elif unique[position] != column:
            kept.append(kept[position])
            unique.append(column)
    return frame.iloc[:, kept].set_axis(unique, axis=1)


def _blank(column: pd.Series) -> np.ndarray:
    cells = cells_of(column)
    return cells.among(("",))[cells.codes]


def _stored(
    frame: pd.DataFrame, names: Sequence[str] | None, origin: str, notes: list[str]
) -> pd.DataFrame:
    """A table whose format has names of its own, less the rows that a CSV file would have blank."""
    if names and len(names) != frame.shape[1]:
        raise UserError(
            f"{origin} names its own {counted(frame.shape[1], 'column')}. Give no names for them."
        )
    if names and set(names) != set(frame.columns):
        frame = frame.set_axis(list(names), axis=1)
    blank = np.arange(len(frame))
    for _, column in frame.items():
        if len(blank):
            blank = blank[_blank(column.iloc[blank])]
    if len(blank) == len(frame):
        raise UserError(f"{origin} has no rows.")
    if len(blank):
        first = f"{frame.index.name} {frame.index[blank[0]]}"
        notes.append(
            f"Rows of {origin} that were blank, and passed over: {len(blank):,}, from {first}."
        )
    return frame.drop(frame.index[blank])


def _parquet(content: bytes, origin: str) -> pd.DataFrame:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        check_shape(file.metadata.num_rows, len(file.schema_arrow), origin)
        table = file.read().replace_schema_metadata()
        table.validate(full=True)
        # pandas saves the row numbers of a filtered frame as a column.
        table = table.select(
            [i for i, n in enumerate(table.column_names) if not n.startswith("__index_level_")]
        )
        frame = table.to_pandas(integer_object_nulls=True)
    except UserError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UserError(f"{origin} is cut off or damaged: {error}") from None
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _json(text: str, origin: str) -> pd.DataFrame:
    is_array = bool(re.match(r"\s*\[", text))
    check_shape(0 if is_array else text.count("\n"), 0, origin)
    rows = {}
    for number, line in enumerate([text] if is_array else lines_of(text), 1):
        try:
            if is_array:
                rows = dict(enumerate(json.loads(line), 1))
            elif line.strip():
                rows[number] = json.loads(line.rstrip())
        except json.JSONDecodeError as error:
            raise UserError(
                f"{origin}, line {number + error.lineno - 1} is not valid JSON: {error.msg}. "
                "Write one object on each line, or one list of objects."
            ) from None
    index = pd.Index(list(rows), name="row" if is_array else "line")
    if odd := [number for number, row in rows.items() if not isinstance(row, dict)]:
        raise UserError(f"{origin}, {index.name} {odd[0]} is not a JSON object. Mend it.")
    check_shape(len(rows), len(set().union(*rows.values())), origin)
    return pd.DataFrame(list(rows.values()), index=index, dtype=object)
