"""Compile a kernel with numba, and keep it on disk."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

from biaslab.methods import _lanes

# Products may be fused with sums. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "nsz"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    # numba checks only the kernel's own file for changes, so the name stands for the other one.
    function.__qualname__ += f"_{zlib.crc32(Path(_lanes.__file__).read_bytes()):x}"
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, so every process compiles it.
        return njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    return njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(
        function
    )
