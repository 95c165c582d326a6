"""Read a table as people save it: CSV, TSV, JSON Lines or Parquet, gzipped or not."""

import codecs
import csv
import gzip
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import pandas as pd

from biaslab._errors import UserError

_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 30
Records = list[tuple[int, list[str]]]


def read_table(
    path: Path, columns: Sequence[str], *, separator: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Every row that is not blank, with each of `columns` under the name that was asked for.

    The index says where a row is in the file, and is named `line` or `row`. Cells of delimited
    files stay text. The header is the first line with the most of `columns`, so a title may come
    before it. `attrs["notes"]` has a sentence for each thing that was assumed.
    """
    content = _content(path)
    notes: list[str] = []
    if content.startswith(b"PAR1"):
        frame = _parquet(content, path)
    else:
        text = _decode(content, path, encoding, notes)
        is_named_json = path.name.lower().removesuffix(".gz").endswith(("json", "jsonl"))
        if is_named_json or re.match(r'\s*(\[\s*)?\{\s*"', text):
            frame = _json(text, path)
        else:
            frame = _delimited(text, path, columns, separator, notes)
    if frame.empty:
        raise UserError(f"{path} has no rows.")
    names = [str(name).strip() for name in frame.columns]
    found = {column: _position(column, names, path) for column in columns}
    for column, position in found.items():
        names[position] = column
    frame.columns = pd.Index(names)
    for column in found.keys() - set(names):
        frame[column] = frame.iloc[:, found[column]]
    frame.attrs["notes"] = notes
    return frame


def _position(column: str, names: list[str], path: Path) -> int:
    exact = [i for i, name in enumerate(names) if name == column]
    matches = exact or [i for i, name in enumerate(names) if _plain(name) == _plain(column)]
    if len(matches) > 1:
        raise UserError(f"{path} has {len(matches)} columns named {column!r}. Rename all but one.")
    if not matches:
        plain = {_plain(name): name for name in names}
        nearest = get_close_matches(_plain(column), plain, n=1)
        hint = f" Did you mean {plain[nearest[0]]!r}?" if nearest else ""
        listed = ", ".join(repr(name[:40]) for name in names[:20]) + ", …" * (len(names) > 20)
        raise UserError(f"{path} has no column {column!r}.{hint} Its columns are {listed}.")
    return matches[0]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _content(path: Path) -> bytes:
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
    except FileNotFoundError:
        raise UserError(f"The table {path} does not exist. Check its path.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"The table {path} cannot be read: {error}.") from None
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{path} is a workbook or a zip archive. Save the table as CSV.")
    return content


def _decode(content: bytes, path: Path, encoding: str | None, notes: list[str]) -> str:
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for candidate in [encoding] if encoding else ["utf-16"] if is_wide else ["utf-8", "cp1252"]:
        try:
            text = content.decode(candidate)
        except LookupError:
            raise UserError(f"There is no encoding {candidate!r}. Try utf-8 or cp1252.") from None
        except UnicodeError:
            continue
        if text[:100].count("\0") > 4:  # UTF-16 with no mark, or no text at all
            break
        if candidate == "cp1252" and not encoding:
            notes.append(f"{path.name} is not UTF-8, and was read as Windows-1252.")
        return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    raise UserError(f"{path} is not text in {encoding or 'UTF-8'}. Set encoding to what it is.")


def _lines(text: str) -> Iterator[str]:
    # splitlines also breaks at characters that texts hold, and StringIO takes 4 bytes for each.
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _parquet(content: bytes, path: Path) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(content)).read()
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is cut off or damaged: {error}") from None
    frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _json(text: str, path: Path) -> pd.DataFrame:
    is_array = text.lstrip().startswith("[")
    rows = {}
    for number, line in enumerate([text] if is_array else _lines(text), 1):
        try:
            if is_array:
                rows = dict(enumerate(json.loads(line), 1))
            elif line.strip():
                rows[number] = json.loads(line.rstrip())
        except json.JSONDecodeError as error:
            place = f"{path}, line {number + error.lineno - 1}"
            raise UserError(f"{place} is not valid JSON: {error.msg}. Mend it.") from None
    index = pd.Index(list(rows), name="row" if is_array else "line")
    if odd := [number for number, row in rows.items() if not isinstance(row, dict)]:
        raise UserError(f"{path}, {index.name} {odd[0]} is not a JSON object. Mend it.")
    return pd.DataFrame(list(rows.values()), index=index, dtype=object)


def _delimited(
    text: str, path: Path, columns: Sequence[str], separator: str | None, notes: list[str]
) -> pd.DataFrame:
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise UserError(f"separator must be one character, such as ';', not {separator!r}.")
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    start, separator = _find_header(text, columns, separator or _SEPARATORS)
    records = _records(text, start, separator, path)
    if not records:
        raise UserError(f"{path} has no rows.")
    (_, header), *records = records
    if start:
        notes.append(f"The header of {path.name} is on line {start + 1}.")
    rows, width = {}, len(header)
    for line, cells in records:
        if "".join(cells[width:]).strip():
            raise UserError(
                f"{path}, line {line} has {len(cells)} fields, but the header has {width}. "
                f"Put quotes around a field that holds {separator!r}."
            )
        if cells == header:
            notes.append(f"Line {line} of {path.name} repeats the header.")
        else:
            rows[line] = cells[:width] + [""] * (width - len(cells))
    index = pd.Index(list(rows), name="line")
    return pd.DataFrame(list(rows.values()), index=index, columns=header, dtype=object)


def _find_header(text: str, columns: Sequence[str], separators: str) -> tuple[int, str]:
    """The number of lines before the header, and the separator."""
    wanted = {_plain(column) for column in columns}
    scores = {(0, separators[0]): (0, 0, 0)}
    for start, line in enumerate(islice(_lines(text), _HEADER_WITHIN)):
        for separator in separators if line.strip() else "":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            hits = len(wanted & {_plain(cell) for cell in cells})
            scores[start, separator] = (hits, -start, len(cells))
    return max(scores, key=scores.__getitem__)


def _records(text: str, start: int, separator: str, path: Path) -> Records:
    """Each record that is not blank, after the line on which it begins."""

    def read(*, quotes: bool) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(
            islice(_lines(text), start, None),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
            skipinitialspace=separator != "\t",
            strict=True,
        )
        line = start + 1
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield line, cells
                line = start + reader.line_num + 1
        except csv.Error:
            raise UserError(
                f"{path}, line {line} has a quote that is not closed where its field ends. "
                'Close it, and write a quote inside a quoted field as "".'
            ) from None

    # Many TSV files quote nothing. There a text that opens with a quote must swallow no rows.
    if separator == "\t" and '"' in text:
        literal = list(read(quotes=False))
        if len({len(cells) for _, cells in literal}) == 1:
            with suppress(UserError):
                if len(quoted := list(read(quotes=True))) == len(literal):
                    return quoted
            return literal
    return list(read(quotes=True))
