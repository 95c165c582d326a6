"""Classes in the user's own type, and as the JSON that a model keeps them in."""

import datetime
import io
import re
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from biaslab.tables.cells import cell_text

_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "Timestamp": pd.Timestamp,
    "datetime": pd.Timestamp,
    "Timedelta": pd.Timedelta,
    "timedelta": pd.Timedelta,
    "Period": pd.Period,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "Decimal": Decimal,
    "float": float,
}


def own_values(
    column: pd.Series, codes: np.ndarray, spellings: tuple[str, ...], attrs: dict[Any, Any]
) -> list[Any]:
    """Each class as JSON, so that predictions compare equal to the labels in a data frame."""
    if attrs.get("typed", True):
        noted, cells = attrs.get("values", {}), pd.Series(column.to_numpy(object))
        commonest = [cells[codes == code].value_counts().index[0] for code in range(len(spellings))]
        return [noted.get(cell_text(value), to_json(value)) for value in commonest]
    text = io.StringIO(pd.Series(spellings).to_csv(index=False))
    read = pd.read_csv(text, keep_default_na=False).iloc[:, 0]
    # As pandas reads them, unless that would make one of 250.1 and 250.10, or 1 of 01.
    is_faithful = read.is_unique and not any(re.match(r"[+-]?0\d", each) for each in spellings)
    return list(map(to_json, read)) if is_faithful else list(spellings)


def to_json(value: Any) -> Any:
    """A type that JSON lacks becomes {type: parts}, and one that is not known here its text."""
    value = value.value if isinstance(value, Enum) and isinstance(value, int | str) else value
    value = value.item() if isinstance(value, np.bool_ | np.number) else value
    if isinstance(value, pd.Interval):
        return {"Interval": [to_json(value.left), to_json(value.right), value.closed]}
    if isinstance(value, tuple):
        return {"tuple": list(map(to_json, value))}
    if isinstance(value, bool | int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    name = type(value).__name__
    return {name: str(value)} if name in _FROM_TEXT else str(value)


def from_json(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    ((name, parts),) = stored.items()
    if name in _FROM_TEXT:
        return _FROM_TEXT[name](parts)
    return tuple(map(from_json, parts)) if name == "tuple" else pd.Interval(*map(from_json, parts))


def as_array(values: list[Any]) -> np.ndarray:
    is_plain = {*map(type, values)} in ({bool}, {int}, {float}, {int, float})
    return np.array(values) if is_plain else np.fromiter(values, object)
