"""Counts and lists of values, for messages."""

from collections.abc import Sequence


def listed(values: Sequence[object], most: int = 3) -> str:
    """The first few values in quotes."""
    texts = [str(value) for value in values[:most]]
    shown = ", ".join(repr(text if len(text) <= 40 else text[:39] + "…") for text in texts)
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
