"""Name an audit, so that one of other rows or of another label never takes its place."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any
from unicodedata import normalize

from biaslab.audit._plan import user_path
from biaslab.pipeline.config.audits import AuditSettings
from biaslab.pipeline.config.files import LEDGER
from biaslab.pipeline.files import digest, read_json
from biaslab.pipeline.paths import RESULTS

_ENDING = re.compile(r"(\.[a-z][a-z0-9]{1,6})?(\.gz)?$", re.IGNORECASE)
_SUBJECT = ("file", "label", "features")


def audit_name(text: str) -> str:
    """Fit for a target, a folder and an MLflow experiment. Letters that this loses leave a hash."""
    letters = re.sub(r"[\u0300-\u036f]", "", normalize("NFKD", text)).casefold()
    name = "_".join(re.findall(r"[a-z0-9]+", letters))
    if len(name) > 60 or any(letter.isalnum() and not letter.isascii() for letter in letters):
        name = f"{name[:53]}_{digest(letters)[:6]}".lstrip("_")
    return name if name[:1].isalpha() else f"rows_{name}".rstrip("_")


def default_name(settings: AuditSettings, stem: str | None = None) -> str:
    """`stem`, by default the file's own name, with a number after it if another audit has that."""
    name = audit_name(stem or _ENDING.sub("", Path(settings.file).name, count=1))
    owners, ours = dict(_known_audits()), _subject(settings.model_dump())
    names = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(each for each in names if owners.get(each, ours) == ours)


def _known_audits() -> Iterator[tuple[str, str]]:
    """Those that have a folder, and then those that the store remembers."""
    for path in RESULTS.glob("audits/*/summary.json"):
        yield path.parent.name, _subject((read_json(path) or {}).get("audited", {}))
    for used in read_json(LEDGER) or []:
        for name, entry in ((used.get("merged") or used["settings"]).get("audits") or {}).items():
            yield name, _subject(entry or {})


def _subject(settings: Mapping[str, Any]) -> str:
    file, label, features = (str(settings.get(key) or "") for key in _SUBJECT)
    paths = [path and os.path.realpath(user_path(path)) for path in (file, features)]
    return json.dumps([label, *paths])
