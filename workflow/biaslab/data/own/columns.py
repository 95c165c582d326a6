"""Turn the columns of a user's table into labels, texts, paths and splits, or say which is bad."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab.data._assembly import caution
from biaslab.tables.categories import find_categories
from biaslab.tables.cells import MISSING, cells_of
from biaslab.tables.targets import split_names

_NESTED = (bytes, dict, list, np.ndarray)


def cells(frame: pd.DataFrame, column: str, path: Path, *, blank: bool = False) -> pd.Series:
    """A column as trimmed text. An empty cell is an error unless `blank` allows it."""
    values = frame[column].astype(object)
    nested = values.map(lambda value: isinstance(value, _NESTED))
    _refuse(nested, path, f"{column!r} holds a list or an object", "It must hold one plain value")
    found = cells_of(frame[column])
    texts = pd.Series(np.array(found.texts.to_pylist(), object)[found.codes], frame.index, object)
    if not blank:
        _refuse(texts == "", path, f"{column!r} is empty", "Fill it in, or remove the row")
    return texts


def merged(values: pd.Series, column: str, notes: list[str]) -> pd.Series:
    """With the commonest spelling of each category."""
    cells = cells_of(values)
    found = find_categories(cells, column, notes, markers=True)
    return pd.Series(np.array(found.spellings, object)[found.codes(cells)[cells.codes]])


def doubts(names: Sequence[str], column: str) -> list[str]:
    """Warnings about values that were probably not meant to be categories of their own."""
    return [
        caution(f"{name!r} counts as a value of {column}, not as a missing one.")
        for name in names
        if name.rpartition("=")[2].lower() in MISSING
    ]


def splits(frame: pd.DataFrame, column: str, path: Path) -> pd.Series:
    """Split names in their usual spellings, or the codes 0, 1 and 2 if all three occur."""
    values = cells(frame, column, path)
    names = split_names(values.unique())
    named = values.map(names)
    if named.isna().any():
        value = values[named.isna()].iloc[0]
        _refuse(values == value, path, f"{value!r} is no split", "Write train, val or test")
    return named


def image_files(frame: pd.DataFrame, column: str, path: Path, root: Path) -> pd.Series:
    """Paths of files that exist, relative to `root` where they are below it."""
    values = cells(frame, column, path).str.replace("\\", "/", regex=False)
    values = values.map(os.path.normpath).str.removeprefix(f"{root}/")

    # One listing for each folder costs far less than asking after each file.
    @cache
    def listing(folder: str) -> frozenset[str]:
        try:
            return frozenset(os.listdir(root / folder))  # noqa: PTH208
        except (OSError, ValueError):
            return frozenset()

    def is_absent(value: str) -> bool:
        folder, name = os.path.split(value)
        return name not in listing(folder) and not os.path.isfile(root / value)  # noqa: PTH113

    absent = values.map(is_absent)
    if absent.any():
        fix = "Set root to the folder that the paths start from, or mend the path"
        _refuse(absent, path, f"the image {root / values[absent].iloc[0]} does not exist", fix)
    return values


def _refuse(bad: pd.Series, path: Path, cause: str, fix: str) -> None:
    if count := int(bad.sum()):
        others = f" ({count:,} of {len(bad):,} rows are like this)" if count > 1 else ""
        raise UserError(f"{path}, {bad.index.name} {bad.idxmax()}: {cause}{others}. {fix}.")
