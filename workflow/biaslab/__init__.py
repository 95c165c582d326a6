"""Which solution does training pick when many fit, and how do you make it pick a better one?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from biaslab.results.opening import open_results

__all__ = ["audit", "data", "extend", "methods", "metrics", "models", "open_results", "theory"]


def __getattr__(name: str) -> Any:
    """Each is imported on first use, so that the commands start quickly."""
    if name not in __all__:
        raise AttributeError(f"biaslab has no {name}. It offers: {', '.join(__all__)}.")
    if name == "open_results":
        return import_module("biaslab.results.opening").open_results
    return import_module(f"biaslab.{name}")
