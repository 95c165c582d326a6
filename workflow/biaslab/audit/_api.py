"""Audit a data frame from Python."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from biaslab._errors import UserError
from biaslab.audit._delivery import is_delivered
from biaslab.audit._launch import launch, stored_folder, validated
from biaslab.audit._names import audit_name, default_name
from biaslab.audit.prepare.frames import save_array, save_frame, with_index
from biaslab.pipeline.files import read_json
from biaslab.tracking.audit_sharing import audit_notices

if TYPE_CHECKING:
    from biaslab.audit.model.audited import AuditedModel


@dataclass(frozen=True)
class Audit:
    """A finished audit, written to `folder`. `summary` is the content of its summary.json.

    `report` and `model` stay its own when a later audit has written there: `_stored` is its folder
    in the store, and `_record` that run's record.
    """

    folder: Path
    summary: dict[str, Any] = field(repr=False)
    _stored: Path = field(repr=False)
    _record: dict[str, Any] = field(repr=False)

    @property
    def report(self) -> Path:
        return self._whole_copy() / "report.html"

    @cached_property
    def model(self) -> "AuditedModel":
        from biaslab.audit.model.audited import load_model

        # From the store, since a backbone is read only when it is first needed.
        return load_model(self._stored if self._stored.is_dir() else self._whole_copy())

    def _whole_copy(self) -> Path:
        if is_delivered(self._record, self.folder):
            return self.folder
        if not self._stored.is_dir():
            raise UserError(f"{self.folder} no longer holds this audit. Call run_audit again.")
        return self._stored


def run_audit(
    rows: pd.DataFrame | str | Path,
    label: str,
    *,
    group: str | Sequence[str] = (),
    features: Any = None,
    name: str | None = None,
    **settings: Any,
) -> Audit:
    """Audit a data frame or a file, as `biaslab audit` does, with its cache and MLflow store.

    rows: the frame, or the file's path. A frame and an array are saved in results/frames/.
    label, group: the column of classes, and those whose groups to repair for.
    features: an n × d array or a .npy file, to classify in place of the other columns.
    name: by default the file's, or for a frame the label, with a number if another frame has that.
    settings: the command's other options: `split`, `drop`, `id`, `text`, `image`, `predictions`,
        `kinds`, `seed`, `out` and the rest.

    A problem with the input raises ValueError.
    """
    if not isinstance(rows, pd.DataFrame | str | Path):
        raise UserError(f"rows must be a data frame or a path, not {type(rows).__name__}.")
    options = {"label": label, "group": group, **settings}
    options = {key: str(v) if isinstance(v, Path) else v for key, v in options.items()}
    # Before anything is saved.
    given = validated(options | {"file": "-", "features": None if features is None else "-"})
    if features is not None:
        is_file = isinstance(features, str | Path)
        options["features"] = str(features if is_file else save_array(features))
    if isinstance(rows, pd.DataFrame):
        frame, levels = with_index(rows)
        options["drop"] = given.drop + [n for n in levels if n not in given.model_dump().values()]
        options["file"], stem = str(save_frame(frame, given.label)), given.label
    else:
        options["file"], stem = str(rows), None
    checked = validated(options)
    name = audit_name(name) if name else default_name(checked, stem)
    folder = launch(name, checked, lambda step: None).absolute()
    for notice in audit_notices():
        print(notice, file=sys.stderr)
    stored = stored_folder(name).absolute()
    summary = json.loads((stored / "summary.json").read_bytes())
    return Audit(folder, summary, stored, read_json(stored / "record.json"))
