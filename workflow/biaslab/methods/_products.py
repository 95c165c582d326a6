"""Batched matrix products, through oneDNN where that is the faster library.

torch gives float32 products to MKL, which leaves AVX-512 unused on AMD processors.
"""

from functools import cache

import torch
from torch import Tensor

# Below this many multiplications in one product, oneDNN's call costs more than it saves.
_LARGE = 2_000_000


def add_product(out: Tensor, left: Tensor, right: Tensor, kept: Tensor, share: float = 1) -> None:
    """out ← share·kept + left @ right, for stacks of matrices. `kept` may be `out` itself."""
    is_large = left.shape[1] * left.shape[2] * right.shape[2] >= _LARGE
    if is_large and left.is_cpu and left.dtype == torch.float32 and _prefers_onednn():
        out.resize_(len(left), left.shape[1], right.shape[2])
        for own, first, second, start in zip(out, left, right, kept, strict=True):
            torch.add(onednn_product(first, second), start, alpha=share, out=own)
    else:
        torch.baddbmm(kept, left, right, beta=share, out=out)


def onednn_product(left: Tensor, right: Tensor) -> Tensor:
    """By the operator that torch's compiler uses. The public ones copy both matrices first."""
    return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")


@cache
def has_onednn() -> bool:
    try:
        return onednn_product(torch.ones(1, 2), torch.ones(2, 1)).item() == 2
    except (AttributeError, RuntimeError):
        return False


@cache
def _prefers_onednn() -> bool:
    if not hasattr(torch.cpu, "get_capabilities"):  # Older versions do not tell.
        return False
    processor = torch.cpu.get_capabilities()
    is_amd = "AMD" in processor.get("cpu_name", "")
    return is_amd and bool(processor.get("avx512_f")) and has_onednn()
