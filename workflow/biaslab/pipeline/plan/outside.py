"""Compare files outside the store with what runs saw of them, without reading them at each load."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from biaslab._errors import UserError
from biaslab.pipeline.files import checksum, digest, read_json, write_json
from biaslab.pipeline.paths import STATE, STORE
from biaslab.pipeline.store.watch import WATCHED, stamp

_KNOWN = STATE / "checksums.json"
_WORTH_REMEMBERING = 4_000_000  # bytes


def content_digest(path: Path) -> str | None:
    """The checksum of a file, or of a folder's files that are not hidden. None if it is absent."""
    try:
        if not path.is_dir():
            return _checksum(path) if path.exists() else None
        names = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
        shown = [name for name in names if not any(part.startswith(".") for part in name.parts)]
        return digest({name.as_posix(): _checksum(path / name) for name in shown})
    except OSError as error:
        raise UserError(
            f"Cannot read {error.filename}: {error.strerror}. Check its permissions."
        ) from None


def remember_checksums() -> None:
    if _known():
        write_json(_KNOWN, _known())


def has_changed(record: Mapping[str, Any], places: Mapping[str, str]) -> bool:
    """Whether a run that watches files would now find others."""
    if not record.get("watches"):
        return False
    watched = read_json(STORE / record["spec"]["folder"] / WATCHED)
    moved = record["spec"].get("places", {}) != places
    return moved or not watched or stamp(watched["paths"]) != watched["stamp"]


@cache
def _known() -> dict[str, list[str]]:
    """Path -> its stamp and checksum."""
    return read_json(_KNOWN) or {}


def _checksum(path: Path) -> str:
    if path.stat().st_size < _WORTH_REMEMBERING:
        return checksum(path)
    known, name = _known(), str(path)
    now = stamp([name])
    if name not in known or known[name][0] != now:
        known[name] = [now, checksum(path)]
    return known[name][1]
