"""Checkpoints as files, from which a killed job resumes."""

from collections.abc import Iterator, MutableMapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from biaslab.methods.training.schedule import Tensors


class RowCounter:
    """Counts the rows that featurizers are trained on. Their copies share it."""

    def __init__(self) -> None:
        self.rows = 0

        # A function, because a deep copy of a module would also copy a bound method's object.
        def hook(module: nn.Module, inputs: Any, output: Tensor) -> None:
            self.rows += len(output) if module.training and torch.is_grad_enabled() else 0

        self.hook = hook


class Checkpoints(MutableMapping[str, Tensors]):
    """One file per phase. Each holds the count so far, so that a resumed run costs the same."""

    def __init__(self, folder: Path, part: str = "", counter: RowCounter | None = None) -> None:
        self._folder = folder / f"part {quote(part, safe=' ')}"
        self._counter = counter or RowCounter()
        self._folder.mkdir(exist_ok=True)

    def __getitem__(self, phase: str) -> Tensors:
        if phase not in self:
            raise KeyError(phase)
        tensors = load_file(self._path(phase))
        self._counter.rows = max(self._counter.rows, int(tensors.pop("rows")))
        return tensors

    def __setitem__(self, phase: str, tensors: Tensors) -> None:
        draft = self._path(phase).with_suffix(".draft")
        save_file({**tensors, "rows": torch.tensor(self._counter.rows)}, draft)
        draft.replace(self._path(phase))

    def __contains__(self, phase: object) -> bool:
        return self._path(str(phase)).is_file()

    def __delitem__(self, phase: str) -> None:
        self._path(phase).unlink()

    def __iter__(self) -> Iterator[str]:
        return (unquote(path.stem) for path in self._folder.glob("*.safetensors"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _path(self, phase: str) -> Path:
        return self._folder / f"{quote(phase, safe=' ')}.safetensors"
