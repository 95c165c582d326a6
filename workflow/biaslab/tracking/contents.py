"""Put one entry's numbers and files into its MLflow run."""

import json
import math
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow.csv
import pyarrow.parquet as pq
from mlflow.entities import Dataset, Metric, Param

from biaslab.pipeline.paths import STORE
from biaslab.pipeline.store.copies import copy_out
from biaslab.tracking.entries import Entry
from biaslab.tracking.keys import mlflow_key
from biaslab.tracking.writers import Writer

_LARGEST_COPY = 40_000_000  # bytes
_LONGEST_PARAM = 6000


def log_values(writer: Writer, entry: Entry, run_id: str) -> None:
    points: list[dict[str, Any]] = [
        {"metric": name, "step": 0, "value": value} for name, value in entry.metrics.items()
    ]
    for place, path in entry.artifacts.items():
        if place.endswith("/curves.parquet"):
            points += _table(path).to_pylist()
    timestamp = span(entry)[1]
    metrics = [
        Metric(mlflow_key(p["metric"]), _number(p["value"]), timestamp, p["step"]) for p in points
    ]
    params = [Param(mlflow_key(k), str(v)[:_LONGEST_PARAM]) for k, v in entry.params.items()]
    writer.log(run_id, metrics, params)
    datasets = [
        Dataset(
            name=source["spec"]["name"],
            digest=source["digest"][:32],
            source_type="local",
            source=json.dumps({"uri": (STORE / source["spec"]["folder"]).as_posix()}),
        )
        for source in entry.datasets
    ]
    if datasets:
        writer.log_datasets(run_id, datasets)


def log_artifacts(writer: Writer, entry: Entry, run_id: str, folder: Path | None) -> None:
    if folder is not None:  # The client would first read the whole run back.
        _place_artifacts(entry, folder, _noted_copy if entry.copies_all else _copy)
        return
    with tempfile.TemporaryDirectory() as staging:
        _place_artifacts(entry, Path(staging), os.symlink)
        writer.client.log_artifacts(run_id, staging)


def _place_artifacts(entry: Entry, folder: Path, put: Callable[[Path, Path], object]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for below in {place.rpartition("/")[0] for place in entry.artifacts}:
        (folder / below).mkdir(parents=True, exist_ok=True)
    for place, path in entry.artifacts.items():
        target = folder / place
        if path.stat().st_size > _LARGEST_COPY and not entry.copies_all:
            pointer = target.with_name(f"{target.name}.where.txt")
            pointer.write_text(f"Too large to copy. It is at {path.as_posix()}\n", encoding="utf-8")
            continue
        put(path.absolute(), target)
        if target.name == "scores.parquet":  # The UI can show CSV, but not Parquet.
            with _as_private_as(path, target.with_suffix(".csv")) as file:
                pyarrow.csv.write_csv(_table(path), file)


def _noted_copy(source: Path, target: Path) -> None:
    """Slower, but it turns private with the stored file even after its run has been retired."""
    study, stage, run, *name = source.relative_to(STORE.absolute()).parts
    copy_out(STORE / study / stage / run, "/".join(name), target)


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, _as_private_as(source, target) as copy:
        shutil.copyfileobj(original, copy)


def _as_private_as(source: Path, target: Path) -> BinaryIO:
    """A new file that, from its first byte, nobody can read who cannot read `source`."""
    original = source.stat()
    mode = original.st_mode & 0o666 | 0o600
    if not mode & stat.S_IROTH and target.parent.stat().st_gid != original.st_gid:
        mode = 0o600  # The group's permission would go to another group.
    target.unlink(missing_ok=True)
    return os.fdopen(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb")


def _table(path: Path) -> pyarrow.Table:
    """Several times as fast as read_table, on files this small."""
    return pq.ParquetFile(path).read(use_threads=False)


def _number(value: float | None) -> float:
    return math.nan if value is None else value


def span(entry: Entry) -> tuple[int, int]:
    """Start and end in milliseconds. Summaries take the present, which lists them first."""
    start = min((timing["started"] for timing in entry.timings), default=time.time())
    seconds = sum(timing["finished"] - timing["started"] for timing in entry.timings)
    return round(start * 1000), round((start + seconds) * 1000)
