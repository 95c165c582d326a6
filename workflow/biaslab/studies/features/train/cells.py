"""A cell is one objective at one strength. A run takes over those that an earlier one trained."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from biaslab.pipeline.files import digest
from biaslab.pipeline.task import Input, Task
from biaslab.studies.features.candidates import CandidateSet, Row

_FILE = "cells.json"
_OF_A_CANDIDATE = ("diverged", "step", "fitted_for")


@dataclass(frozen=True)
class StoredCell:
    """`numbers` are its candidates' in that `run`. `log` is as `Context.logged` gave it."""

    run: Input
    numbers: range
    settings: list[Row]
    predictions: np.ndarray
    log: Row


class CellIndex:
    """A cell's `identity` is JSON that holds all that it takes from the run's varying params."""

    def __init__(self, task: Task) -> None:
        self._task, self._own = task, dict[str, Row]()
        self._loaded: dict[str, CandidateSet] = {}
        self._earlier: dict[str, tuple[Input, Row, float]] = {}
        for run in reversed(task.earlier):
            cells = json.loads((run.folder / _FILE).read_bytes())
            self._earlier |= {name: (run, cell, 1 / len(cells)) for name, cell in cells.items()}

    def stored(self, identity: Any, labels: Row) -> StoredCell | None:
        """`labels` are the settings that all its candidates share."""
        if digest(identity) not in self._earlier:
            return None
        run, cell, share = self._earlier[digest(identity)]
        self._task.reused.append((run, share))
        if (found := self._loaded.get(run.folder.name)) is None:
            found = self._loaded[run.folder.name] = CandidateSet(self._task)
            found.load(run.folder)
        numbers = range(*cell["candidates"])
        settings = [
            labels | {name: own[name] for name in _OF_A_CANDIDATE if own.get(name) is not None}
            for own in found.settings[numbers.start : numbers.stop]
        ]
        return StoredCell(run, numbers, settings, found.predictions[numbers], cell["log"])

    def note(self, identity: Any, numbers: range, log: Row) -> None:
        self._own[digest(identity)] = {"candidates": [numbers.start, numbers.stop], "log": log}

    def save(self) -> None:
        (self._task.folder / _FILE).write_text(json.dumps(self._own))
