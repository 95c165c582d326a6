"""Read a table as people save it: delimited text, JSON Lines, Parquet or a workbook."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from biaslab._errors import UserError
from biaslab.data._cells import cell_text, cells_of
from biaslab.data._column_names import counted, distinct_names, positions
from biaslab.data._delimited import choose_separator, delimited_records, lines_of
from biaslab.data._table_layout import frame_of_records, has_numbers
from biaslab.data._table_limits import check_bytes, check_shape

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FILES = {
    (
        b"\x80\x02",
        b"\x80\x03",
        b"\x80\x04",
        b"\x80\x05",
    ): "a pickle, which could run code if opened",
    (b"\x93NUMPY",): "a NumPy array",
    (b"ARROW1",): "a Feather file",
    (b"SQLite format",): "an SQLite database",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"): "compressed, but not with gzip",
    (b"%PDF", b"\x89PNG", b"\xff\xd8\xff"): "a document or a picture",
}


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
    content, origin, names = _content(path), path.name, names or None
    used = None
    if content.startswith(_WORKBOOKS):
        from biaslab.data._workbooks import sheet_records

        records = sheet_records(content, origin, columns, sheet, notes)
        frame = frame_of_records(records, origin, "row", columns, names, notes)
    elif content.startswith(b"PAR1"):
        frame = _stored(_parquet(content, origin), names, origin, notes)
    else:
        text = _decode(content, origin, encoding, notes)
        del content
        is_named_json = origin.lower().removesuffix(".gz").endswith(("json", "jsonl"))
        if is_named_json or re.match(r'\s*(\[\s*)?\{\s*"', text):
            frame = _stored(_json(text, origin), names, origin, notes)
        else:
            used = choose_separator(text, columns, names, separator)
            records = delimited_records(text, used, origin)
            frame = frame_of_records(records, origin, "line", columns, names, notes)
    frame = _named(frame, columns, origin, notes)
    frame.attrs = {"notes": notes, "separator": used}
    return frame


def _named(
    frame: pd.DataFrame, columns: Sequence[str], origin: str, notes: list[str]
) -> pd.DataFrame:
    header = [cell_text(name).strip() for name in frame.columns]
    # Spreadsheets save empty columns beside a table.
    kept = [i for i, name in enumerate(header) if name or not _blank(frame.iloc[:, i]).all()]
    header = [header[i] for i in kept]
    advice = " If it has no header, give the columns' names." if has_numbers(header) else ""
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


def _content(path: Path) -> bytes:
    try:
        check_bytes(path.stat().st_size, path)
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = _unzipped(content, path)
    except FileNotFoundError:
        raise UserError(f"The table {path} does not exist. Check its path.") from None
    except IsADirectoryError:
        raise UserError(f"{path} is a folder. Name the file that holds the table.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"The table {path} cannot be read: {error}.") from None
    for marks, what in _OTHER_FILES.items():
        if content.startswith(marks):
            raise UserError(f"{path} is {what}. Save the table as CSV, Parquet or xlsx.")
    return content


def _unzipped(content: bytes, path: Path) -> bytes:
    def blocks() -> Iterator[bytes]:
        with gzip.open(io.BytesIO(content)) as stream:
            yield from iter(lambda: stream.read(2**22), b"")

    # Measured first, so that a file past the limits never fills the memory.
    size = 0
    for block in blocks():
        size += len(block)
        check_bytes(size, path)
    return b"".join(blocks())


def _decode(content: bytes, origin: str, encoding: str | None, notes: list[str]) -> str:
    for candidate in [encoding] if encoding else _likely_encodings(content):
        try:
            text = content.decode(candidate)
        except LookupError:
            raise UserError(f"There is no encoding {candidate!r}. Try utf-8 or cp1252.") from None
        except UnicodeError:
            continue
        if text[:200].count("\0") > 4:
            break
        if candidate == "cp1252" and not encoding:
            # No Western word is all accents, but a Russian, Greek or Japanese one reads so.
            if re.search(r"[^\x00-\x7f]{5}", text):
                break
            notes.append(f"{origin} is not UTF-8, and was read as Windows-1252.")
        return text.lstrip("\ufeff").rstrip("\x1a\0").replace("\r\n", "\n").replace("\r", "\n")
    raise UserError(
        f"{origin} is not text in {encoding or 'UTF-8'}. Save it as UTF-8, or set encoding to "
        "what it is, such as cp1250, cp1251 or shift_jis."
    )


def _likely_encodings(content: bytes) -> list[str]:
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return ["utf-32"]
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ["utf-16"]
    even, odd = content[:200:2].count(0), content[1:200:2].count(0)
    if max(even, odd) > 4:
        return ["utf-16-le" if odd > even else "utf-16-be"]
    return ["utf-8", "cp1252"]


def _parquet(content: bytes, origin: str) -> pd.DataFrame:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        check_shape(file.metadata.num_rows, len(file.schema_arrow), origin)
        table = file.read()
        # pandas saves the row numbers of a filtered frame as a column.
        table = table.select(
            [i for i, n in enumerate(table.column_names) if not n.startswith("__index_level_")]
        )
        frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{origin} is cut off or damaged: {error}") from None
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _json(text: str, origin: str) -> pd.DataFrame:
    is_array = bool(re.match(r"\s*\[", text))
    check_shape(0 if is_array else text.count("\n"), 1, origin)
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
