"""Read Parquet and workbooks, each measured first, since a small file can unpack to any size."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Sequence
from functools import reduce

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from biaslab._errors import UserError
from biaslab._phrases import listed
from biaslab.tables.cells import cell_text
from biaslab.tables.layout import HEAD, hits
from biaslab.tables.limits import MAX_CELLS, check_bytes, check_shape
from biaslab.tables.names import plain_name

# Where a saved data frame notes the values of labels whose type Parquet lacks.
VALUES = b"biaslab.values"
_MOST_PIECES = 20_000


def read_parquet(content: bytes, origin: str) -> pd.DataFrame:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        rows, columns, size = file.metadata.num_rows, len(file.schema_arrow), 0
        check_shape(rows, columns, origin)
        # The sizes that the file states count a repeated value once.
        for batch in file.iter_batches(1 + rows * columns // _MOST_PIECES, use_threads=False):
            check_bytes(size := size + batch.nbytes, origin)
        table = file.read().replace_schema_metadata()
        table.validate(full=True)
        # pandas saves the row numbers of a filtered frame as a column.
        own = [i for i, name in enumerate(table.column_names) if "__index_level_" not in name]
        frame = table.select(own).to_pandas(integer_object_nulls=True)
        frame.attrs["values"] = json.loads((file.schema_arrow.metadata or {}).get(VALUES, "{}"))
    except UserError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UserError(f"{origin} is cut off or damaged: {error}") from None
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def read_sheet(
    content: bytes, origin: str, columns: Sequence[str], name: str | None, notes: list[str]
) -> pd.DataFrame:
    """The cells, as text, of the sheet of that name, or else of the one that has the columns."""
    try:
        if content.startswith(b"PK"):
            _check_size(zipfile.ZipFile(io.BytesIO(content)), origin)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        wanted = [
            sheet.name
            for sheet in book.sheets_metadata
            if (plain_name(sheet.name) == plain_name(name))
            or (not name and sheet.visible == SheetVisibleEnum.Visible)
        ]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, wanted) if sheet.height]
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError):
        raise UserError(
            f"{origin} is a zip archive, or a workbook that is damaged or has a password. "
            "Unpack it, or save the table again as xlsx or CSV."
        ) from None
    if name and not wanted:
        raise UserError(f"{origin} has no sheet {name!r}. It has {listed(book.sheet_names, 20)}.")
    if not sheets:
        raise UserError(f"{origin} has no rows.")
    sheet = _likeliest(sheets, columns, origin)
    if len(sheets) > 1:
        notes.append(f"Of the sheets in {origin}, {sheet.name!r} has the columns and was read.")
    check_shape(sheet.height - 1, sheet.width, origin)
    cells = [list(map(cell_text, row)) for row in sheet.iter_rows()]
    return pd.DataFrame(
        cells, pd.RangeIndex(1, len(cells) + 1, name="row"), dtype="string[pyarrow]"
    )


def _check_size(archive: zipfile.ZipFile, origin: str) -> None:
    """A sheet is read as a full rectangle, so one far-off cell could exhaust the memory."""
    check_bytes(sum(member.file_size for member in archive.infolist()), origin)
    for name in archive.namelist():
        start = archive.open(name).read(4096) if name.startswith("xl/worksheets/") else b""
        if corner := re.search(rb'dimension ref="\w+:(([A-Z]+)(\d+))"', start):
            width = reduce(lambda total, letter: total * 26 + letter - 64, corner[2], 0)
            if width * int(corner[3]) > MAX_CELLS:
                raise UserError(
                    f"{origin} has a sheet that reaches cell {corner[1].decode()}, and the "
                    f"limit is {MAX_CELLS:,} cells. Copy the table alone to a new workbook."
                )


def _likeliest(sheets: list[CalamineSheet], columns: Sequence[str], origin: str) -> CalamineSheet:
    scores = [
        max(hits(list(map(cell_text, row)), columns) for row in sheet.to_python(nrows=HEAD))
        for sheet in sheets
    ]
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        raise UserError(
            f"{origin} has several sheets that may be the table: "
            f"{listed([sheet.name for sheet in best], 20)}. Set sheet to one of them, or "
            "save that one alone."
        )
    return best[0]
