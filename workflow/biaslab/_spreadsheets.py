"""Write CSV in which a spreadsheet finds no formula."""

import re
from pathlib import Path

import pandas as pd

_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_HARMLESS = re.compile(r"\s*([+-]+|[+-](\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?%?)\s*")


def write_safe_csv(frame: pd.DataFrame, path: Path | str) -> None:
    """Without the index. Text that would run as a formula gets an apostrophe before it."""
    safe = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufM":
            values = [as_cell(value) for value in frame.iloc[:, position].tolist()]
            safe.isetitem(position, pd.Series(values, dtype=object).to_numpy())
    safe.columns = pd.Index([as_cell(name) for name in frame.columns])
    safe.to_csv(path, index=False, lineterminator="\n")


def as_cell(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value):
        return f"'{value}"
    return value
