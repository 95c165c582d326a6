"""Read what `evaluate` wrote, and take statistics of it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from biaslab.pipeline.task import Task
from biaslab.report.scores import gather

UNFINISHED = {"diverged": "diverged", "not_converged": "did not converge"}


def read(task: Task, *columns: str, table: str = "runs") -> pd.DataFrame:
    """The labels, the outcome and these measurements, of every run or of every point.

    A measurement that no run has becomes an empty column.
    """
    specs = [source.record["spec"] for source in task.inputs.values()]
    labels = [name for spec in specs for name in spec["params"]["labels"]]
    wanted = list(dict.fromkeys(["experiment", "method", "seed", *labels, "outcome", *columns]))
    has_rows = any(f"{table}.parquet" in source.record["files"] for source in task.inputs.values())
    return (gather(task, table) if has_rows else pd.DataFrame()).reindex(columns=wanted)


def finished(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[~runs["outcome"].isin(list(UNFINISHED))]


def nearest(values: pd.Series, wanted: float) -> float:
    return float(min(values.dropna().unique(), key=lambda value: abs(value - wanted)))


def exponent(x: str, y: str) -> Callable[[pd.DataFrame], float]:
    """The statistic p of y ∝ xᵖ, by least squares on the logarithms."""

    def fit(runs: pd.DataFrame) -> float:
        if runs[x].nunique() < 2 or not (runs[y] > 0).all():
            return np.nan
        return float(np.polyfit(np.log(runs[x]), np.log(runs[y]), 1)[0])

    return fit


def ratio(column: str, of: str, to: str) -> Callable[[pd.DataFrame], float]:
    """The statistic that divides one method's measurement by another's. NaN if one is absent."""
    return lambda runs: float(np.divide(*runs.set_index("method")[column].reindex([of, to])))
