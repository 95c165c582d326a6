"""A user's file as bytes, and those as text."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from biaslab._errors import UserError
from biaslab.data._table_limits import check_bytes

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


def file_content(path: Path) -> bytes:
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


def decoded(content: bytes, origin: str, encoding: str | None, notes: list[str]) -> str:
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
