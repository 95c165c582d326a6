"""Store a list of problems or trajectories as safetensors and JSON, and read it back."""

import hashlib
import json
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from biaslab._errors import UserError
from biaslab.pipeline.task import Input
from biaslab.studies.shared.sweeps.columns import unpack

# What a stored file may name as its type, and where that is defined.
_TYPES = {
    "SensingProblem": "biaslab.data.synthetic.sensing",
    "TwoLayerProblem": "biaslab.data.synthetic.two_layer",
    "DiagonalProblem": "biaslab.data.synthetic.diagonal",
    "Trajectory": "biaslab.methods.dynamics.trajectory",
    "DiagonalTrajectory": "biaslab.methods.dynamics.trajectory",
}


def save(items: Sequence[Any], folder: Path) -> None:
    """cases.json has each item's fields. An array is named there, and stored once."""
    arrays: dict[str, np.ndarray] = {}

    def described(field: str, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        content = hashlib.sha256(repr(value.shape).encode() + value.tobytes()).hexdigest()
        name = f"{field}-{content[:16]}"
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}

    cases = [
        {"type": type(item).__name__, **{k: described(k, v) for k, v in vars(item).items()}}
        for item in items
    ]
    (folder / "cases.json").write_text(json.dumps(cases, indent=1))
    save_file(arrays, folder / "arrays.safetensors")


def load(folder: Path) -> list[Any]:
    arrays, items = load_file(folder / "arrays.safetensors"), []
    arrays |= {name: a.astype(float) for name, a in arrays.items() if a.dtype == np.float32}
    for case in json.loads((folder / "cases.json").read_text()):
        if (name := case.pop("type")) not in _TYPES:
            raise UserError(f"{folder} holds an unknown type, {name}. Delete it and run again.")
        fields = {k: arrays[v["array"]] if isinstance(v, dict) else v for k, v in case.items()}
        items.append(pkgutil.resolve_name(f"{_TYPES[name]}:{name}")(**fields))
    return items


def problems_of(data: Input, train_params: Any) -> list[Any]:
    """The problem of each case."""
    drawn, settings = load(data.folder), unpack(data.record["spec"]["params"], "problem")
    return [drawn[settings.index(wanted)] for wanted in unpack(train_params, "problem")]
