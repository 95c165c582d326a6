"""Open the files that a user names: the table, an array of features, and images."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab.data._columns import image_files
from biaslab.data._table_files import read_table

MAX_WIDTH = 20_000
MAX_NUMBERS = 500_000_000


def open_table(options: Mapping[str, Any], wanted: Sequence[str]) -> pd.DataFrame:
    """`options` has `file`, and may say how it is written."""
    how = {key: options.get(key) for key in ("separator", "encoding", "sheet")}
    return read_table(Path(options["file"]), wanted, names=options.get("columns"), **how)


def open_vectors(path: str | Path, rows: int | None = None) -> np.ndarray:
    """A memory-mapped n × d array. Objects are refused, since loading them would unpickle."""
    try:
        vectors = np.lib.format.open_memmap(path, "r")
    except FileNotFoundError:
        raise UserError(f"The features {path} do not exist. Check the path.") from None
    except (OSError, ValueError, EOFError):
        raise UserError(
            f"{path} is not a whole .npy file of numbers, and pickles are never loaded. "
            "Save one n × d array of floats with numpy.save."
        ) from None
    check_vectors(vectors, str(path))
    if rows not in (None, len(vectors)):
        raise UserError(
            f"{path} has {len(vectors):,} rows and the table has {rows:,}. "
            "Give one row of features for each row of the table, in the same order."
        )
    return vectors


def check_vectors(vectors: np.ndarray, origin: str) -> None:
    if vectors.ndim != 2 or not vectors.shape[1] or vectors.dtype.kind not in "fiub":
        raise UserError(
            f"{origin} must be an n × d array of numbers, not {vectors.dtype} of shape "
            f"{vectors.shape}. Give one row of features for each example."
        )
    if vectors.shape[1] > MAX_WIDTH or vectors.size > MAX_NUMBERS:
        raise UserError(
            f"{origin} is {len(vectors):,} × {vectors.shape[1]:,}, and the limits are "
            f"{MAX_WIDTH:,} features and {MAX_NUMBERS:,} numbers. Use fewer rows or features."
        )
    largest = np.finfo(np.float32).max
    for start in range(0, len(vectors), 4096):
        if len(bad := np.flatnonzero(~(np.abs(vectors[start : start + 4096]) <= largest).all(1))):
            raise UserError(
                f"{origin} holds NaN or infinite values, first in row {start + bad[0] + 1}. "
                "Fill them in, or remove those rows."
            )


def find_images(
    frame: pd.DataFrame, column: str, file: str | Path, root: str | Path | None
) -> tuple[Path, list[str]]:
    """The folder that the paths start from: `root`, the table's own, or else the working one."""
    folders = [Path(root)] if root else [Path(file).parent, Path()]
    first = str(frame[column].iloc[0]).strip().replace("\\", "/")
    folder = next((each for each in folders if _holds(each, first)), folders[0]).absolute()
    return folder, image_files(frame, column, Path(file), folder).tolist()


def _holds(folder: Path, name: str) -> bool:
    try:
        return (folder / name).is_file()
    except OSError:  # A text in place of a path is too long to be one.
        return False
