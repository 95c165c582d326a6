"""List the images below a folder, without opening or measuring any."""

import os
from pathlib import Path

from biaslab._errors import UserError

_IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".avif", ".jp2", ".ppm", ".pgm", ".pbm"),
)
_CLUTTER = ("__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir")


def image_paths(folder: Path) -> tuple[list[str], list[str]]:
    """The sorted relative paths of the images, and of the other files.

    Links to folders are followed. Hidden files and what operating systems leave are passed over.
    """
    images: list[str] = []
    others: list[str] = []

    def visit(place: Path, prefix: str, above: frozenset[Path]) -> None:
        if (real := place.resolve()) in above:
            raise UserError(f"{place} links to a folder that it is inside. Remove the link.")
        for entry in _entries(place):
            if entry.is_dir():
                visit(place / entry.name, f"{prefix}{entry.name}/", above | {real})
            else:
                is_image = entry.name.lower().endswith(_IMAGE_SUFFIXES)
                (images if is_image else others).append(prefix + entry.name)

    visit(folder, "", frozenset())
    try:
        "".join(images).encode()
    except UnicodeEncodeError as error:
        name = next(path for path in images if error.object[error.start] in path)
        raise UserError(f"The name {name!a} in {folder} is not UTF-8. Rename the file.") from None
    return sorted(images), sorted(others)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [e for e in entries if not e.name.startswith(".") and e.name not in _CLUTTER]
    except OSError as error:
        raise UserError(f"The folder {folder} cannot be read: {error.strerror}.") from None
