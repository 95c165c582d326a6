"""Gather what the evaluate stage wrote into one tidy frame."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from biaslab._errors import UserError
from biaslab._spreadsheets import write_safe_csv
from biaslab.pipeline.task import Task

_LEADING = ["experiment", "method", "seed", "metric", "value"]
_SUMMARY = pd.Index(["centre", "min", "max"])


def gather(task: Task, table: str = "scores", *, with_role: str = "") -> pd.DataFrame:
    """The `table` of each of the `task`'s inputs that has it, with each row's trial in columns.

    `with_role` names a further column, for the role of each row's input.
    """
    parts = []
    for role, source in task.inputs.items():
        if (file := f"{table}.parquet") in source.record["files"]:
            rows = _read(source.folder.absolute() / file, str(source.record["files"][file]))
            trial = source.record["spec"]["trial"]
            labels = {name: trial[name] for name in _LEADING[:3]} | trial["settings"]
            for index, (name, value) in enumerate(labels.items()):
                rows = rows.add_column(index, name, pa.repeat(value, len(rows)))
            if with_role:
                rows = rows.append_column(with_role, pa.repeat(role, len(rows)))
            parts.append(rows)
    frame = pa.concat_tables(parts, promote_options="permissive").to_pandas()
    leading = [name for name in _LEADING if name in frame]
    return frame[leading + [name for name in frame if name not in leading]]


@lru_cache(maxsize=4096)
def _read(path: Path, _checksum: str) -> pa.Table:
    """The figures or tables of a job read the same small files, for which threads only cost."""
    with pq.ParquetFile(path, pre_buffer=False) as file:
        return file.read(use_threads=False)


def select(
    frame: pd.DataFrame, *, may_lack: Collection[str] = (), **conditions: object
) -> pd.DataFrame:
    """The rows of `frame` that meet all `conditions`: a column's value, or a list of values.

    A column or a `metric` that the frame lacks is an error, since a misspelt name would pass for
    something unmeasured. `may_lack` names those that some configs do not measure.
    """
    if len(frame):
        require_names(conditions, [*frame.columns, *may_lack], "column")
    if len(frame) and "metric" in conditions:
        known = [*frame["metric"].unique(), *may_lack]
        require_names(_listed(conditions["metric"]), known, "metric")
    return rows_where(frame, **conditions)


def require_names(names: Iterable[str], known: Collection[str], kind: str) -> None:
    for name in names:
        if name not in known:
            there = ", ".join(sorted(set(map(str, known))))
            raise UserError(f"There is no {kind} {name!r}. Correct the name. There are: {there}.")


def rows_where(frame: pd.DataFrame, **conditions: object) -> pd.DataFrame:
    """For figures and tables, which leave out what is not there: `select` without its checks."""
    return frame[_matches(frame, conditions)]


def values_where(frame: pd.DataFrame, **conditions: object) -> pd.Series:
    """rows_where(...)["value"], without copying the other columns."""
    return frame["value"][_matches(frame, conditions)]


def _matches(frame: pd.DataFrame, conditions: Mapping[str, object]) -> np.ndarray:
    kept = np.full(len(frame), all(column in frame for column in conditions))
    for column, wanted in conditions.items() if kept.any() else ():
        kept &= frame[column].isin(_listed(wanted)).to_numpy()
    return kept


def _listed(wanted: object) -> list[Any]:
    return wanted if isinstance(wanted, list) else [wanted]


def spread_by(x: ArrayLike, y: ArrayLike, centre: Callable[..., Any]) -> pd.DataFrame:
    """The `centre`, `min` and `max` of y at each x, without NaNs. groupby costs ten times more."""
    places, values = np.asarray(x, float), np.asarray(y, float)
    known = np.flatnonzero(~np.isnan(places) & ~np.isnan(values))
    order = known[places[known].argsort(kind="stable")]
    index, starts, counts = np.unique(places[order], return_index=True, return_counts=True)
    summary = np.empty((len(index), 3))
    for count in np.unique(counts):
        alike = counts == count
        rows = values[order[starts[alike, None] + np.arange(count)]]
        summary[alike] = np.column_stack([centre(rows, axis=1), rows.min(1), rows.max(1)])
    return pd.DataFrame(summary, index, _SUMMARY)


def write_csv(frame: pd.DataFrame, task: Task, name: str) -> None:
    """Whole numbers stay whole, although a column's gaps have made them floats."""
    whole = [
        column
        for column in frame.select_dtypes("float")
        if column != "value" and _is_whole(frame[column].dropna())
    ]
    frame = frame.astype(dict.fromkeys(whole, "Int64"))
    write_safe_csv(frame, task.folder / f"{name}.csv")


def _is_whole(values: pd.Series) -> bool:
    return bool(((values % 1 == 0) & (values.abs() < 2**53)).all())


def write_metrics(task: Task) -> None:
    write_csv(gather(task), task, "metrics")
    task.notes["caption"] = "Every measurement, one per row."
