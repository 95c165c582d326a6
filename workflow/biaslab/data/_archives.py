"""Unpack an archive so that it writes nothing outside its folder."""

import gzip
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from stat import S_ISLNK
from typing import IO, Any

from tqdm import tqdm

# A file's name and its content.
Members = Iterator[tuple[str, IO[bytes]]]


class BadFile(Exception):
    """The message completes "the file ...". `again` says whether another try could go better."""

    def __init__(self, reason: str, *, again: bool = False) -> None:
        super().__init__(reason)
        self.again = again


def unpack(archive: Path, folder: Path, *, progress: bool = True) -> None:
    """Write the plain files of a tar, tar.gz or zip into `folder`, which must be new.

    Links and devices are refused, so no later member can be led outside through one.
    """
    folder.mkdir()
    label, size = f"Unpacking {archive.name}", archive.stat().st_size
    with (
        archive.open("rb") as file,
        tqdm(desc=label, total=size, unit="B", unit_scale=True, disable=not progress) as bar,
    ):
        magic = file.read(2)
        file.seek(0)
        stream = gzip.GzipFile(fileobj=file) if magic == b"\x1f\x8b" else file
        try:
            for name, content in _zipped(file) if magic == b"PK" else _tarred(stream):
                target = folder / _inside(name)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as output:
                    shutil.copyfileobj(content, output)
                bar.update(file.tell() - bar.n)
        except EOFError:
            raise BadFile("is cut off", again=True) from None
        except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error) as error:
            raise BadFile(f"is cut off, damaged or no archive ({error})", again=True) from None
        except NotImplementedError:
            raise BadFile("is compressed in a way that Python cannot read") from None
        except (FileExistsError, IsADirectoryError, NotADirectoryError):
            raise BadFile(f"holds both a file and a folder at {name!r}") from None
        bar.update(size - bar.n)


def _inside(name: str) -> Path:
    # Windows paths split at both kinds of slash, and know of drives.
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts:
        raise BadFile(f"is unsafe: its member {name!r} would be written outside its folder")
    return Path(*path.parts)


def _tarred(stream: Any) -> Members:
    with tarfile.open(fileobj=stream, mode="r:") as tar:
        for member in tar:
            if member.isfile() and (content := tar.extractfile(member)):
                yield member.name, content
            elif not member.isdir():
                raise BadFile(f"is unsafe: its member {member.name!r} is a link or a device")
    # tarfile stops without a word at a header that is missing or bad, where a whole archive has
    # only zeros left. Reading on also makes gzip check its CRC.
    rest = stream.read(2**24)
    if not rest or rest.strip(b"\0"):
        raise BadFile("is cut off or damaged", again=True)


def _zipped(file: IO[bytes]) -> Members:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if S_ISLNK(member.external_attr >> 16):
                raise BadFile(f"is unsafe: its member {member.filename!r} is a link")
            if member.flag_bits & 1:
                raise BadFile("is locked with a password")
            if not member.is_dir():
                with archive.open(member) as content:
                    yield member.filename, content
