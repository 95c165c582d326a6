"""The base class and the value types of config sections. Defaults live in config/config.yaml."""

from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)


class Settings(BaseModel):
    """A section of the config: a pydantic model that refuses unknown keys."""

    # A default of 0 must become 0.0, as a 0 in the config does, or the two would differ in key.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )


class Conflict(ValueError):
    """A value that is wrong only beside another. `key` is relative to the section."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError
    return value


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError
    return values


def blank_is_none(value: Any) -> Any:
    # Nested --config values arrive as text, null included.
    return None if isinstance(value, str) and value.lower() in ("", "~", "null", "none") else value


def _without_blanks(entries: Any) -> Any:
    if not isinstance(entries, dict):
        return {} if blank_is_none(entries) is None else entries
    return {name: entry for name, entry in entries.items() if blank_is_none(entry) is not None}


_T = TypeVar("_T")

Numeric = BeforeValidator(_not_a_flag)
Count = Annotated[int, Field(ge=1), Numeric]
Several = Annotated[int, Field(ge=2), Numeric]
Seed = Annotated[int, Field(ge=0), Numeric]
Positive = Annotated[float, Field(gt=0), Numeric]
NonNegative = Annotated[float, Field(ge=0), Numeric]
Share = Annotated[float, Field(ge=0, lt=1), Numeric]
Nullable = Annotated[_T | None, BeforeValidator(blank_is_none)]
Distinct = Annotated[
    list[_T],
    Field(min_length=1, json_schema_extra={"uniqueItems": True}),
    AfterValidator(_distinct),
]
# For lists whose order means nothing, so that reordering one changes no key.
Sweep = Annotated[Distinct[_T], AfterValidator(sorted)]
# Entries that the user names. A name may end up in a path or a target, and null drops its entry.
Named = Annotated[
    dict[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")], _T],
    BeforeValidator(_without_blanks),
]


class Resources(Settings):
    """What a job asks for, where the stage's default will not do. `runtime` is in minutes."""

    mem_mb: Nullable[Count] = None
    runtime: Nullable[Count] = None
    threads: Nullable[Count] = None
    gpu: Nullable[Annotated[int, Field(ge=0), Numeric]] = None

    def given(self) -> dict[str, int]:
        """For Run.resources."""
        return self.model_dump(exclude_none=True)
