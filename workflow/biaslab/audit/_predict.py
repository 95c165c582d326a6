"""`biaslab predict`: one prediction for each row of a file."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from biaslab._errors import UserError
from biaslab.audit._files import find_images, open_table, open_vectors
from biaslab.audit._model import AuditedModel, load_model
from biaslab.data._spreadsheet_text import write_safe_csv

_COLUMN = "prediction"


def predict_file(folder: Path, options: Mapping[str, Any], out: Path) -> tuple[int, list[str]]:
    """Returns the number of rows written, and what was assumed on the way."""
    model = load_model(folder)
    _check_target(out, Path(options["file"]))
    rows, notes = _read(model, options)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        predictions = model.predict(rows)
    draft = out.with_name(f".{out.name}.draft") if not out.exists() or out.is_file() else out
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_safe_csv(pd.DataFrame({_COLUMN: predictions}), draft)
        if draft != out:
            draft.replace(out)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    return len(predictions), notes + [str(warning.message) for warning in caught]


def _check_target(out: Path, file: Path) -> None:
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out a file name, such as predictions.csv.")
    if out.is_file():
        with out.open("rb") as existing:
            header = existing.readline(100).strip()
        if header not in (b"", _COLUMN.encode()) or out.resolve() == file.resolve():
            raise UserError(
                f"{out} exists, and holds something other than predictions. Choose another --out."
            )


def _read(model: AuditedModel, options: Mapping[str, Any]) -> tuple[Any, list[str]]:
    file, features = options["file"], options.get("features")
    if model.kind_ == "features":
        if not features and not str(file).endswith(".npy"):
            raise UserError("This model takes embeddings. Give those of the rows with --features.")
        return open_vectors(
            features or file, len(open_table(options, [])) if features else None
        ), []
    if features:
        raise UserError("This model reads the table's own columns. Leave out --features.")
    frame = open_table(options, list(model.feature_names_in_))
    if model.kind_ == "image":
        root, paths = find_images(frame, model.feature_names_in_[0], file, options.get("root"))
        return [root / path for path in paths], frame.attrs["notes"]
    return frame, frame.attrs["notes"]
