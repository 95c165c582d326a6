"""What other installed packages add to biaslab through their entry points."""

from collections.abc import Collection
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from re import fullmatch
from typing import TypeVar

from biaslab._errors import UserError

_T = TypeVar("_T")


def offered(group: str, taken: Collection[str]) -> dict[str, EntryPoint]:
    """By name, and not yet imported. A name becomes a config key, a target and part of paths."""
    found: dict[str, EntryPoint] = {}
    for point in sorted(_installed().select(group=group), key=lambda point: point.name):
        if not fullmatch(r"[a-z][a-z0-9_]+", point.name):
            raise _refusal(point, "its name is not two or more lower-case letters, digits and _")
        if point.name in taken or point.name in found:
            raise _refusal(point, "its name is taken")
        found[point.name] = point
    return found


def load(point: EntryPoint, kind: type[_T]) -> _T:
    try:
        loaded = point.load()
    except Exception as error:
        raise _refusal(point, f"it raises {type(error).__name__}: {error}") from None
    if not isinstance(loaded, kind):
        raise _refusal(point, f"{point.value} is not a biaslab.extend.{kind.__name__}")
    return loaded


@cache
def _installed() -> EntryPoints:
    return entry_points()  # type: ignore[return-value,unused-ignore]


def _refusal(point: EntryPoint, problem: str) -> UserError:
    package = point.dist.name if point.dist else "its package"
    return UserError(
        f"Cannot use the entry point {point.name} in {point.group}: {problem}. "
        f"Correct {package} and install it again, or uninstall it."
    )
