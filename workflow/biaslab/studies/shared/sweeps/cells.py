"""Tables of medians over seeds, which say how many runs diverged or did not converge."""

from collections.abc import Mapping

import pandas as pd

from biaslab.pipeline.task import Task
from biaslab.report.tables import save_table
from biaslab.studies.shared.sweeps.frames import UNFINISHED, finished


def _cell(runs: pd.DataFrame, column: str) -> str:
    values = finished(runs)[column].dropna()
    parts = []
    if not values.empty:
        middle, low, high = (_number(v) for v in (values.median(), values.min(), values.max()))
        parts.append(middle if low == high else f"{middle} [{low}, {high}]")
    counts = runs["outcome"].map(UNFINISHED).value_counts()
    return "; ".join(parts + [f"{count} {what}" for what, count in counts.items()]) or "–"


def save_medians(
    task: Task,
    runs: pd.DataFrame,
    rows: Mapping[str, str],
    columns: Mapping[str, str],
    caption: str,
) -> None:
    """`rows` maps labels to their titles, and `columns` measurements to theirs."""
    in_order = runs.sort_values(list(rows), key=lambda labels: pd.Series(pd.factorize(labels)[0]))
    table = [
        dict(zip(rows.values(), map(_label, labels), strict=True))
        | {title: _cell(group, column) for column, title in columns.items()}
        for labels, group in in_order.groupby(list(rows), sort=False, dropna=False)
    ]
    caption += " Cells are the median [minimum, maximum] over the seeds that finished."
    save_table(task, pd.DataFrame(table), len(rows), caption)


def _label(value: object) -> str:
    return str(value) if not isinstance(value, float) else f"{value:g}" if value == value else "–"


def _number(value: float) -> str:
    if value and not 0.01 <= abs(value) < 1e5:
        mantissa, exponent = f"{value:.1e}".split("e")
        return f"{mantissa}e{int(exponent)}"
    return f"{value:.0f}" if abs(value) >= 100 or value % 1 == 0 else f"{value:#.3g}".rstrip(".")
