"""Unpack an archive so that it writes nothing outside its folder."""

import gzip
import tarfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath
from stat import S_ISLNK


class BadFile(Exception):
    """The message completes "the file ..."."""


def unpack(archive: Path, folder: Path) -> None:
    """Write the plain files of a tar, tar.gz or zip into `folder`, which must be new.

    pooch's Untar would follow links out of the folder on Python 3.11, and miss a cut-off tar.
    """
    folder.mkdir()
    with archive.open("rb") as file:
        magic = file.read(2)
    try:
        if magic == b"PK":
            _unzip(archive, folder)
        else:
            _untar(archive, folder, is_gzipped=magic == b"\x1f\x8b")
    except EOFError:
        raise BadFile("is cut off") from None
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error) as error:
        raise BadFile(f"is cut off, damaged or no archive ({error})") from None
    except RuntimeError:
        raise BadFile("has a password, or a compression that Python cannot read") from None
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        raise BadFile("holds a file and a folder of the same name") from None


def _untar(archive: Path, folder: Path, *, is_gzipped: bool) -> None:
    with gzip.open(archive) if is_gzipped else archive.open("rb") as stream:
        with tarfile.open(fileobj=stream, mode="r:") as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)  # From Python 3.11.4.
            for member in tar:
                if not member.isdir():
                    member.name = _inside(member.name, is_plain=member.isfile())
                    tar.extract(member, folder, set_attrs=False)
        # tarfile stops without a word at a header that is missing or bad, where a whole archive has
        # only zeros left. Reading on also makes gzip check its CRC.
        rest = stream.read(2**24)
    if not rest or rest.strip(b"\0"):
        raise BadFile("is cut off or damaged")


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as file:
        members = [member for member in file.infolist() if not member.is_dir()]
        for member in members:
            is_link = S_ISLNK(member.external_attr >> 16)
            member.filename = _inside(member.filename, is_plain=not is_link)
        file.extractall(folder, members)


def _inside(name: str, *, is_plain: bool) -> str:
    # Windows paths split at both kinds of slash, and know of drives.
    path = PureWindowsPath(name)
    if not is_plain:
        raise BadFile(f"is unsafe: its member {name!r} is a link or a device")
    if path.anchor or ".." in path.parts:
        raise BadFile(f"is unsafe: its member {name!r} would be written outside its folder")
    return path.as_posix()
