"""Audit a data frame from Python."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from biaslab._errors import UserError
from biaslab.audit._files import check_vectors
from biaslab.audit._launch import audit_name, launch, validated
from biaslab.data._cells import cells_of
from biaslab.data._table_limits import check_shape
from biaslab.pipeline.paths import RESULTS

if TYPE_CHECKING:
    from biaslab.audit._model import AuditedModel


@dataclass(frozen=True)
class Audit:
    """A finished audit. `summary` is the content of its summary.json."""

    folder: Path
    summary: dict[str, Any] = field(repr=False)

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @cached_property
    def model(self) -> "AuditedModel":
        from biaslab.audit._model import load_model

        return load_model(self.folder)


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

    `settings` are the command's other options: `split`, `drop`, `id`, `text`, `image`,
    `predictions`, `seed`, `out` and the rest. `features` is an n × d array or a .npy file.
    A frame and an array are saved in results/frames/ under `name`, by default the label's.
    A problem with the input raises ValueError.
    """
    is_frame = isinstance(rows, pd.DataFrame)
    if not isinstance(rows, pd.DataFrame | str | Path):
        raise UserError(f"rows must be a data frame or a path, not {type(rows).__name__}.")
    name = audit_name(name or (str(label) if is_frame else Path(str(rows)).name.partition(".")[0]))
    saved = RESULTS / "frames" / name
    is_array = features is not None and not isinstance(features, str | Path)
    options = {
        "file": saved.with_suffix(".parquet") if is_frame else rows,
        "label": label,
        "group": group,
        "features": saved.with_suffix(".npy") if is_array else features,
        **settings,
    }
    checked = validated({k: str(v) if isinstance(v, Path) else v for k, v in options.items()})
    if is_array:
        check_vectors(np.asarray(features), "features")
        saved.parent.mkdir(parents=True, exist_ok=True)
        np.save(saved.with_suffix(".npy"), np.asarray(features))
    if isinstance(rows, pd.DataFrame):
        _save_frame(rows, Path(checked.file))
    folder = launch(name, checked, lambda step: None).absolute()
    return Audit(folder, json.loads((folder / "summary.json").read_bytes()))


def _save_frame(frame: pd.DataFrame, path: Path) -> None:
    check_shape(*frame.shape, "The data frame")
    columns = [_as_arrow(column) for _, column in frame.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, names=[str(name) for name in frame.columns]), path)


def _as_arrow(column: pd.Series) -> pa.Array:
    """Parquet has one type for a column, so anything mixed or unusual is saved as its text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column))
    is_plain = pd.api.types.infer_dtype(column) in ("string", "boolean", "integer", "floating")
    if is_plain and not isinstance(column.dtype, pd.SparseDtype):
        return pa.array(column, from_pandas=True)
    return cells_of(column).by_row()
