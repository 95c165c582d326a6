"""Compile a kernel with numba, and keep it on disk.

numba checks only the kernel's own file for changes, so a kernel calls nothing from another.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

# Sums may be reordered, which vectorises them. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, so every process compiles it.
        return njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    return njit(inline="always", **_OPTIONS)(function)
