"""Say how far apart two versions of a stored file or value are."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from biaslab.pipeline.config.nested import flatten

_LONGEST_VALUE = 80


def value_differences(kind: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    old, new = flatten(old), flatten(new)
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            before, after = (str(each.get(name, "absent"))[:_LONGEST_VALUE] for each in (old, new))
            yield f"{kind} {name} was {before} and is {after}"


def file_difference(old: Path, new: Path) -> str:
    """The largest gap between their numbers, for the formats that hold any."""
    try:
        before, after = _arrays(old), _arrays(new)
    except Exception:  # Another format, or damage, of which each reader has its own word.
        return "its bytes differ"
    if {k: v.shape for k, v in before.items()} != {k: v.shape for k, v in after.items()}:
        return "it holds other arrays or columns, or other shapes"
    gaps = {}
    for name, values in before.items():
        if values.dtype.kind not in "fiub" or after[name].dtype.kind not in "fiub":
            if values.astype(str).tolist() != after[name].astype(str).tolist():
                return f"the text in {name} differs"
        else:
            a, b = values.astype(float), after[name].astype(float)
            differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
            gaps[name] = np.nan_to_num(abs(a[differs] - b[differs]), nan=np.inf).max(initial=0)
    if not any(gaps.values()):
        return "its bytes differ, but not its values"
    worst = max(gaps, key=gaps.__getitem__)
    return f"its numbers differ by up to {gaps[worst]:.3g}, in {worst}"


def _arrays(path: Path) -> dict[str, Any]:
    import pandas as pd
    from safetensors.numpy import load_file

    if path.suffix == ".safetensors":
        return load_file(path)
    if path.suffix == ".npy":
        return {path.stem: np.load(path)}
    if path.suffix == ".npz":
        with np.load(path) as file:
            return dict(file)
    table = {".parquet": pd.read_parquet, ".csv": pd.read_csv}[path.suffix](path)  # type: ignore[operator]
    return {str(name): column.to_numpy() for name, column in table.items()}
