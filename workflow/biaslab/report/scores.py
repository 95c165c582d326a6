"""Gather what the evaluate stage wrote into one tidy frame."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from biaslab.pipeline.task import Task

_LEADING = ["experiment", "method", "seed", "metric", "value"]


def gather(task: Task, table: str = "scores") -> pd.DataFrame:
    """One table from every input that has it, each row labelled with its trial."""
    parts = []
    for source in task.inputs.values():
        if f"{table}.parquet" in source.record["files"]:
            rows = pq.read_table(source.folder / f"{table}.parquet")
            trial = source.record["spec"]["trial"]
            labels = {name: trial[name] for name in _LEADING[:3]} | trial["settings"]
            for index, (name, value) in enumerate(labels.items()):
                rows = rows.add_column(index, name, pa.repeat(value, len(rows)))
            parts.append(rows)
    frame = pa.concat_tables(parts, promote_options="permissive").to_pandas()
    leading = [name for name in _LEADING if name in frame]
    return frame[leading + [name for name in frame if name not in leading]]


def select(frame: pd.DataFrame, **conditions: object) -> pd.DataFrame:
    """The rows where each column has the given value, or one of a list of values."""
    for column, wanted in conditions.items():
        if column not in frame:
            return frame.iloc[:0]
        frame = frame[frame[column].isin(wanted if isinstance(wanted, list) else [wanted])]
    return frame


def write_csv(frame: pd.DataFrame, task: Task, name: str) -> None:
    """Whole numbers stay whole, although a column's gaps have made them floats."""
    whole = [
        column
        for column in frame.select_dtypes("float")
        if column != "value" and _is_whole(frame[column].dropna())
    ]
    frame = frame.astype(dict.fromkeys(whole, "Int64"))
    frame.to_csv(task.folder / f"{name}.csv", index=False, lineterminator="\n")


def _is_whole(values: pd.Series) -> bool:
    return bool(((values % 1 == 0) & (values.abs() < 2**53)).all())


def write_metrics(task: Task) -> None:
    write_csv(gather(task), task, "metrics")
    task.notes["caption"] = "Every measurement, one per row."
