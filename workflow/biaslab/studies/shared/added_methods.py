"""The methods that other packages add to a study, and their sections of the config."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from pydantic import Field, create_model

from biaslab._plugins import load, offered
from biaslab._settings import Settings
from biaslab.methods._registry import Method

_S = TypeVar("_S", bound=Settings)


def added_methods(group: str, taken: Collection[str]) -> dict[str, Method]:
    return {name: load(point, Method) for name, point in offered(group, taken).items()}


def with_options(section: type[_S], methods: Mapping[str, Method]) -> type[_S]:
    """The section, with one below it for each of the methods that has options."""
    fields: dict[str, Any] = {
        name: (method.options, Field(default_factory=dict))
        for name, method in methods.items()
        if method.options
    }
    return create_model(section.__name__, __base__=section, **fields) if fields else section
