"""Find a column by the name that a user typed, or that another program gave it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from unicodedata import normalize

from biaslab._errors import UserError
from biaslab._phrases import listed


def plain_name(name: object) -> str:
    return re.sub(r"[\s_-]+", " ", normalize("NFKC", str(name))).strip().casefold()


def distinct_names(names: Sequence[str]) -> list[str]:
    """With `unnamed (1)` for a column that has no name, and `age (2)` for a second `age`."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        new, number = name, seen[name]
        while (not name or seen[name] > 1) and new in taken:
            new, number = f"{name or 'unnamed'} ({number})", number + 1
        taken.add(new)
        result.append(new)
    return result


def positions(
    wanted: Iterable[str], header: Iterable[object], origin: object, advice: str = ""
) -> dict[str, int]:
    """Where each wanted column is. Case and spacing count only where they tell two apart."""
    names = [str(name).strip() for name in header]
    exact, loose, renamed = defaultdict(list), defaultdict(list), _renamed(names)
    for position, name in enumerate(distinct_names(names)):
        exact[name].append(position)
        loose[plain_name(name)].append(position)
    found = {}
    for column in wanted:
        matches = exact.get(str(column).strip()) or loose.get(plain_name(column))
        if not (matches := matches or renamed.get(column)):
            nearest = get_close_matches(plain_name(column), loose, n=1)
            hint = f" Did you mean {names[loose[nearest[0]][0]]!r}?" if nearest else ""
            raise UserError(
                f"{origin} has no column {column!r}.{hint} Its columns are {listed(names, 20)}."
                + advice
            )
        if len(matches) > 1:
            raise UserError(repeated_column(origin, column, len(matches)))
        found[column] = matches[0]
    return found


def repeated_column(origin: object, name: str, count: int) -> str:
    return f"{origin} has {count} columns named {name!r}. Rename all but one."


def _renamed(names: list[str]) -> dict[str, list[int]]:
    """pandas says `Unnamed: 0` and `age.1` for our `unnamed (1)` and `age (2)`. Either will do."""
    written = []
    for name in names:
        stem = re.sub(r"(\.\d+| \(\d+\))$", "", name)
        is_unnamed = re.fullmatch(r"Unnamed: \d+|unnamed \(\d+\)", name)
        written.append("" if is_unnamed else stem if stem in written else name)
    seen, found = Counter[str](), {}
    for position, (name, ours) in enumerate(zip(written, distinct_names(written), strict=True)):
        theirs = f"{name}.{seen[name]}" if name else f"Unnamed: {position}"
        if seen[name] or not name:
            found[ours] = found[theirs] = [position]
        seen[name] += 1
    return found
