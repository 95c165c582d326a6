"""Read a table as people save it: delimited text, JSON, Parquet or a workbook."""

import gzip
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import chardet
import pandas as pd

from biaslab._errors import UserError
from biaslab._phrases import counted, listed
from biaslab.tables import limits
from biaslab.tables.binary import read_parquet, read_sheet
from biaslab.tables.cells import cell_text
from biaslab.tables.delimited import choose_separator, read_delimited
from biaslab.tables.layout import filled_cells, has_numbers, table_in
from biaslab.tables.names import distinct_names, positions, repeated_column

# With more to choose from, the detector takes one code page for another.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_OTHER_FILES = {
    rb"\x80[\x02-\x05]": "a pickle, which could run code if opened",
    rb"\x93NUMPY|ARROW1|SQLite format|%PDF|\x89PNG|\xff\xd8\xff": "in a form that is not read",
    rb"BZh9|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed, but not with gzip",
}


def read_table(
    path: Path | str,
    columns: Sequence[str],
    *,
    separator: str | None = None,
    encoding: str | None = None,
    names: Sequence[str] | None = None,
    sheet: str | None = None,
    as_trained: bool = False,
    keep_empty: bool = False,
) -> pd.DataFrame:
    """The rows of data, with each of `columns` under the name that was asked for.

    `names` are for a file with no header. A name that two columns share is refused, unless the
    names are `as_trained`, where it means the first. The index is each row's `line` or `row` in
    the file. `attrs` has `notes` on what was assumed, the `separator`, whether the form keeps
    cells `typed` or else as text, and whether titles or headers `interrupt` the rows.
    """
    path, notes = Path(path), list[str]()
    content, origin = _content(path), path.name
    names = names if any(map(str.strip, names or ())) else None
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        grid = read_sheet(content, origin, columns, sheet, notes)
        frame, separator = table_in(grid, None, origin, columns, names, notes), None
    elif content.startswith(b"PAR1"):
        frame, separator = _typed(read_parquet(content, origin), names, origin), None
    else:
        text = _text(content, origin, encoding, notes)
        del content
        if re.search(r"jsonl?(\.gz)?$", origin.lower()) or re.match(r'\s*(\[\s*)?\{\s*"', text):
            frame, separator = _typed(_read_json(text, origin), names, origin), None
        else:
            separator = choose_separator(text, columns, names, separator)
            grid, widths = read_delimited(text, separator, origin)
            frame = table_in(grid, widths, origin, columns, names, notes)
    facts = {"typed": False, "interrupted": False} | frame.attrs
    empty = filled_cells(frame) == 0
    if empty.all():
        raise UserError(f"{origin} has no rows.")
    if empty.any():
        fate = "kept" if keep_empty else "passed over"
        notes.append(
            f"Rows of {origin} that were blank, and {fate}: {empty.sum():,}, "
            f"from {frame.index.name} {frame.index[empty][0]}."
        )
        frame = frame if keep_empty else frame[~empty]
    frame = _named(frame, columns, origin, notes, as_trained)
    limits.check_shape(*frame.shape, origin)
    frame.attrs = facts | {"notes": notes, "separator": separator}
    return frame


def _content(path: Path) -> bytes:
    if re.match(r"\w\w+:/", str(path)):  # It may hold a password, so it is not quoted.
        raise UserError("The table is given as a URL. Download it, and name the file.")
    try:
        limits.check_bytes(path.stat().st_size, path)
        with path.open("rb") as file:
            if file.peek(2).startswith(b"\x1f\x8b"):
                # Measured first, so that a file past the limit never fills the memory.
                limits.check_bytes(gzip.open(file).seek(limits.MAX_BYTES + 1), path)  # noqa: SIM115
                file.seek(0)
                content = gzip.decompress(file.read())
            else:
                content = file.read()
    except FileNotFoundError:
        raise UserError(f"The table {path} does not exist. Check its path.") from None
    except IsADirectoryError:
        raise UserError(f"{path} is a folder. Name the file that holds the table.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"The table {path} cannot be read: {error}.") from None
    for start, what in _OTHER_FILES.items():
        if re.match(start, content):
            raise UserError(f"{path} is {what}. Save the table as CSV, Parquet or xlsx.")
    return content


def _text(content: bytes, origin: str, given: str | None, notes: list[str]) -> str:
    problem = UserError(
        f"{origin} is not text in {given or 'UTF-8'}. Save it as UTF-8, or set encoding to what "
        "it is, such as cp1250, cp1251 or shift_jis."
    )
    try:
        encoding = given or chardet.detect(
            content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS
        ).get("encoding")
        text = content.decode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise problem from None
    if encoding == "Windows-1252" and not given and not text.isascii():
        # No Western word is all accents, but a Russian, Greek or Japanese one reads so.
        if re.search(r"[^\x00-\x7f]{5}|(?<!\w)[\xb0-\xff]{3,}(?!\w)", text):
            raise problem
        notes.append(f"{origin} is not UTF-8, and was read as Windows-1252.")
    text = re.sub(r"\r+\n?", "\n", text.replace("\r\n", "\n") if "\r\r" not in text else text)
    # A table copied from Markdown brings its code fence along.
    return re.sub(r"(?s)\A```\w*(\n.*\n)```\s*\Z", r"\1", text.strip("\ufeff\x1a\0"))


def _read_json(text: str, origin: str) -> pd.DataFrame:
    """pandas' own reader names no line, and rounds whole numbers in a column with a gap."""
    is_list, rows = text.lstrip().startswith("["), {}
    limits.check_shape(0 if is_list else text.count("\n"), 0, origin)
    for number, line in enumerate([text] if is_list else text.split("\n"), 1):
        try:
            if line.strip():
                rows[number] = json.loads(line)
        except json.JSONDecodeError as error:
            raise UserError(
                f"{origin}, line {number + error.lineno - 1} is not valid JSON: {error.msg}. "
                "Write one object on each line, or one list of objects."
            ) from None
    rows = dict(enumerate(rows[1], 1)) if is_list else rows
    index = pd.Index(list(rows), name="row" if is_list else "line")
    if odd := [number for number, row in rows.items() if not isinstance(row, dict)]:
        raise UserError(f"{origin}, {index.name} {odd[0]} is not a JSON object. Mend it.")
    limits.check_shape(len(rows), len(set().union(*rows.values())), origin)
    return pd.DataFrame(list(rows.values()), index=index, dtype=object)


def _typed(frame: pd.DataFrame, names: Sequence[str] | None, origin: str) -> pd.DataFrame:
    if names and len(names) != frame.shape[1]:
        raise UserError(
            f"{origin} names its own {counted(frame.shape[1], 'column')}. Give no names for them."
        )
    if names and set(names) != set(frame.columns):
        frame = frame.set_axis(list(names), axis=1)
    frame.attrs["typed"] = True
    return frame


def _named(
    frame: pd.DataFrame, columns: Sequence[str], origin: str, notes: list[str], as_trained: bool
) -> pd.DataFrame:
    header = [cell_text(name).strip() for name in frame.columns]
    # Spreadsheets save empty columns beside a table.
    kept = [i for i, name in enumerate(header) if name or filled_cells(frame.iloc[:, [i]]).any()]
    header = [header[i] for i in kept]
    advice = " If it has no header, give the columns' names: --columns, or `columns` in a config."
    found = positions(columns, header, origin, advice if has_numbers(header) else "")
    unique = distinct_names(header)
    if renamed := [new for new, old in zip(unique, header, strict=True) if new != old]:
        notes.append(f"Columns with no name of their own are called {listed(renamed)}.")
    for column, position in found.items():
        if not as_trained and (count := header.count(unique[position])) > 1:
            raise UserError(repeated_column(origin, column, count))
        if unique[position] not in found:
            unique[position] = column
        elif unique[position] != column:  # Two spellings of one name: the column is there twice.
            kept.append(kept[position])
            unique.append(column)
    return frame.iloc[:, kept].set_axis(unique, axis=1)
