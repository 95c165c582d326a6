"""Compile a kernel with numba, and keep it on disk."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

from biaslab.methods.kernels import lanes

# Products may be fused with sums. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "nsz"}, "error_model": "numpy"}
# Python never calls a helper, so it needs no wrappers, which are slow to compile.
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    # numba checks only the kernel's own file for changes, so the name stands for the other.
    function.__qualname__ += f"_{zlib.crc32(Path(lanes.__file__).read_bytes()):x}"
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, so every process compiles it.
        return njit(**_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """For kernels to call. Its sums may be reordered, which vectorises long ones."""
    options: dict[str, Any] = _OPTIONS | {"fastmath": {*_OPTIONS["fastmath"], "reassoc"}}
    return njit(**_NO_WRAPPERS, **options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    return njit(forceinline=True, **_NO_WRAPPERS, **_OPTIONS)(function)
