"""What all of this study's tables share."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from biaslab.pipeline.task import Task
from biaslab.report.scores import values_where
from biaslab.report.tables import mean_and_spread, save_table
from biaslab.studies.features.labels import references, remarks

Row = dict[str, Any]


def cell(scores: pd.DataFrame, digits: int = 1, **conditions: object) -> str:
    return mean_and_spread(values_where(scores, **conditions), digits)


def reference_rows(first: str, facts_by_column: Mapping[str, Mapping[str, Any]]) -> list[Row]:
    rows: dict[str, Row] = {}
    for column, facts in facts_by_column.items():
        for name, level in references(facts).items():
            rows.setdefault(name, {first: name})[column] = f"{level:.1f}"
    return list(rows.values())


def save_rows(task: Task, rows: Sequence[Row], labels: int, caption: str) -> None:
    save_table(task, pd.DataFrame(rows), labels, caption + remarks(task))
