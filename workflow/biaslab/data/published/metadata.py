"""Read a published set's own tables, and notice a copy that is damaged or incomplete."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab.data._inputs import ImageFiles

_CHUNK_ROWS = 50_000


def read_metadata(
    path: Path, columns: Mapping[str, Any], *, blank: Sequence[str] = (), **options: Any
) -> pd.DataFrame:
    """These columns with these types. Only those in `blank` may have empty cells.

    Words such as NA and null stay text.
    """
    return pd.concat(metadata_chunks(path, columns, blank=blank, **options))


def metadata_chunks(
    path: Path, columns: Mapping[str, Any], *, blank: Sequence[str] = (), **options: Any
) -> Iterator[pd.DataFrame]:
    """The rows of `read_metadata` in parts, numbered from 0 throughout."""
    for chunk in _chunks(path, columns, options):
        if chunk.empty:
            raise UserError(f"{path} lacks its rows or columns. Replace it with the official file.")
        for column in columns:
            if column not in chunk:
                raise UserError(
                    f"{path} has no column {column}. Replace it with the official file."
                )
            if column not in blank and (empty := chunk[column].isna()).any():
                gap = f"row {chunk.index[empty][0] + 1} has no {column}"
                raise UserError(f"{path} is cut off or damaged: {gap}. Replace it.")
        yield chunk


def _chunks(path: Path, columns: Mapping[str, Any], options: Any) -> Iterator[pd.DataFrame]:
    try:
        with pd.read_csv(
            path,
            usecols=lambda name: name in columns,
            dtype=dict(columns),
            keep_default_na=False,
            na_values=[""],
            chunksize=_CHUNK_ROWS,
            **options,
        ) as chunks:
            yield from chunks
    except (OSError, ValueError) as error:
        reason = str(error).strip().rstrip(".")
        raise UserError(f"{path} is cut off or damaged: {reason}. Replace it.") from None


def decoded(column: pd.Series, meanings: Mapping[Any, Any], path: Path) -> np.ndarray:
    """What each value of the column means. Any other value is an error."""
    unknown = ~column.isin(list(meanings))
    if unknown.any():
        row = column.index[unknown][0]
        raise UserError(
            f"{path}, row {row + 1}: {column.name} is {column[row]}, "
            f"not one of {', '.join(map(str, meanings))}. Replace it with the official file."
        )
    return column.map(meanings).to_numpy(copy=True)


def listed_images(root: Path, paths: pd.Series) -> ImageFiles:
    """Only a few are looked for now, because a set may have a million."""
    for path in paths.iloc[np.linspace(0, len(paths) - 1, min(len(paths), 8), dtype=int)]:
        if not os.path.isfile(root / path):  # noqa: PTH113
            raise UserError(f"The copy in {root} lacks the image {path}. Unpack all its images.")
    return ImageFiles(root, paths.tolist())
