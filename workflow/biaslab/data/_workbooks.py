"""Read the sheet of a workbook that holds the table."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from biaslab._errors import UserError
from biaslab.data._cells import cell_text
from biaslab.data._column_names import listed, plain_name
from biaslab.data._table_body import Record
from biaslab.data._table_layout import HEAD, hits
from biaslab.data._table_limits import MAX_CELLS, check_bytes, check_shape


def sheet_records(
    content: bytes, origin: str, columns: Sequence[str], sheet: str | None, notes: list[str]
) -> Iterator[Record]:
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _check_size(archive, origin)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        chosen = _named(book, sheet, origin) if sheet else _likeliest(book, columns, origin, notes)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError):
        raise UserError(
            f"{origin} is a zip archive, or a workbook that is damaged or has a password. "
            "Unpack it, or save the table again as xlsx or CSV."
        ) from None
    check_shape(chosen.height - 1, chosen.width, origin)
    return _records(chosen)


def _check_size(archive: zipfile.ZipFile, origin: str) -> None:
    """A sheet is read as a full rectangle, so one far-off cell could exhaust the memory."""
    check_bytes(sum(member.file_size for member in archive.infolist()), origin)
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as sheet:
                start = sheet.read(4096).decode(errors="replace")
            if corner := re.search(r'dimension ref="\w+:([A-Z]+)(\d+)"', start):
                width = reduce(lambda total, letter: total * 26 + ord(letter) - 64, corner[1], 0)
                if width * int(corner[2]) > MAX_CELLS:
                    raise UserError(
                        f"{origin} has a sheet that reaches cell {corner[1]}{corner[2]}, and the "
                        f"limit is {MAX_CELLS:,} cells. Copy the table alone to a new workbook."
                    )


def _named(book: CalamineWorkbook, sheet: str, origin: str) -> CalamineSheet:
    for name in book.sheet_names:
        if plain_name(name) == plain_name(sheet):
            return book.get_sheet_by_name(name)
    raise UserError(f"{origin} has no sheet {sheet!r}. It has {listed(book.sheet_names, 20)}.")


def _likeliest(
    book: CalamineWorkbook, columns: Sequence[str], origin: str, notes: list[str]
) -> CalamineSheet:
    shown = [info.name for info in book.sheets_metadata if info.visible == SheetVisibleEnum.Visible]
    sheets = [sheet for sheet in map(book.get_sheet_by_name, shown) if sheet.height]
    if not sheets:
        raise UserError(f"{origin} has no rows.")
    scores = [
        max(hits(cells, columns) for _, cells in islice(_records(sheet), HEAD)) for sheet in sheets
    ]
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        raise UserError(
            f"{origin} has several sheets that may be the table: "
            f"{listed([sheet.name for sheet in best], 20)}. Set sheet to one of them, or "
            "save that one alone."
        )
    if len(sheets) > 1:
        notes.append(f"Of the sheets in {origin}, {best[0].name!r} has the columns and was read.")
    return best[0]


def _records(sheet: CalamineSheet) -> Iterator[Record]:
    if not sheet.height:
        return iter(())
    return ((row, list(map(cell_text, cells))) for row, cells in enumerate(sheet.iter_rows(), 1))
