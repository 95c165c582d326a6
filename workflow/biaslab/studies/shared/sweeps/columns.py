"""Write a list of settings compactly: one value for what they share, a list for what varies."""

from collections.abc import Mapping, Sequence
from typing import Any


def pack(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return {name: values if len(set(values)) > 1 else values[0] for name, values in columns.items()}


def unpack(params: Mapping[str, Any], name: str) -> list[dict[str, Any]]:
    """The rows of params[name]. There are params["cases"] of them."""
    return [
        {
            key: value[row] if isinstance(value, list) else value
            for key, value in params[name].items()
        }
        for row in range(params["cases"])
    ]
