"""What a stage's function is handed. Every key covers this module, so it stays small."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


@dataclass(frozen=True)
class Input:
    """A finished run: the `folder` of its files, and the `record` in its record.json."""

    folder: Path
    record: Mapping[str, Any]

    @property
    def notes(self) -> Mapping[str, Any]:
        return self.record["notes"]


@dataclass(frozen=True)
class Task:
    """One run to compute. The function writes files into `folder`.

    params, seed: the Run's parameters, and its Trial's seed or else 0.
    inputs: the finished runs that it reads, by role.
    calls: the Run's `module:function` for each role, which `function` imports.
    device: torch's name for where to compute.
    metrics, notes: the function may add headline numbers and any JSON. The record keeps both.
    figures: those that `save_figure` has saved.
    earlier: stored runs that differ only in what the Run calls `varying`, the latest first.
    reused: the function may add each of those that it took a part of, with that part's share.
    """

    folder: Path
    params: Mapping[str, Any]
    inputs: Mapping[str, Input]
    calls: Mapping[str, str]
    seed: int = 0
    device: str = "cpu"
    metrics: dict[str, float] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    figures: list[Any] = field(default_factory=list)
    earlier: list[Input] = field(default_factory=list)
    reused: list[tuple[Input, float]] = field(default_factory=list)

    def function(self, role: str) -> Callable[..., Any]:
        return pkgutil.resolve_name(self.calls[role])

    def save_table(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Write <name>.parquet. Rows may differ in their columns.

        `scores` (metric, value, conditions) goes to metrics.csv, and `curves` (metric, step,
        value) to MLflow's charts.
        """
        names = dict.fromkeys(column for row in rows for column in row)
        table = pa.table({column: [row.get(column) for row in rows] for column in names})
        pq.write_table(table, self.folder / f"{name}.parquet")
