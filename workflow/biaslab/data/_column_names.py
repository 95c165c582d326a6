"""Find a column by the name that a user typed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from unicodedata import normalize

from biaslab._errors import UserError


def plain_name(name: object) -> str:
    return re.sub(r"[\s_-]+", " ", normalize("NFKC", str(name))).strip().casefold()


def positions(
    wanted: Iterable[str], header: Iterable[object], origin: object, advice: str = ""
) -> dict[str, int]:
    """Where each wanted column is. Case and spacing count only where they tell two apart."""
    names = [str(name).strip() for name in header]
    exact, loose = dict[str, list[int]](), dict[str, list[int]]()
    for position, name in enumerate(names):
        exact.setdefault(name, []).append(position)
        loose.setdefault(plain_name(name), []).append(position)
    found = {}
    for column in wanted:
        matches = exact.get(str(column).strip()) or loose.get(plain_name(column))
        if not matches:
            nearest = get_close_matches(plain_name(column), loose, n=1)
            hint = f" Did you mean {names[loose[nearest[0]][0]]!r}?" if nearest else ""
            raise UserError(
                f"{origin} has no column {column!r}.{hint} Its columns are {listed(names, 20)}."
                + advice
            )
        if len(matches) > 1:
            raise UserError(
                f"{origin} has {len(matches)} columns named {column!r}. Rename all but one."
            )
        found[column] = matches[0]
    return found


def distinct_names(names: Sequence[str], notes: list[str]) -> list[str]:
    """Names for columns that have none, or that share one."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        if name and seen[name] == 1:
            result.append(name)
            continue
        stem, number = name or "unnamed", seen[name]
        while f"{stem} ({number})" in taken:
            number += 1
        result.append(f"{stem} ({number})")
        taken.add(result[-1])
    if renamed := [new for new, old in zip(result, names, strict=True) if new != old]:
        notes.append(f"Columns with no name of their own are called {listed(renamed)}.")
    return result


def listed(values: Sequence[object], most: int = 3) -> str:
    """The first few values in quotes, for a message."""
    texts = [str(value) for value in values[:most]]
    shown = ", ".join(repr(text if len(text) <= 40 else text[:39] + "…") for text in texts)
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
