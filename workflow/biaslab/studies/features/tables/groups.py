"""The group methods: their summary, and every group."""

import pandas as pd

from biaslab.pipeline.task import Task
from biaslab.report.scores import rows_where
from biaslab.studies.features import labels
from biaslab.studies.features.tables.common import Row, cell, reference_rows, save_rows

_FIRST = "Method (by worst validation group)"
_MOST_GROUPS = 16
_PARTS = ("count", "accuracy", "low", "high")
_COLUMNS = {
    "Worst group": ("worst_group", "worst_group_accuracy"),
    "Mean, test mix": ("worst_group", "accuracy"),
    "Mean, training mix": ("worst_group", "accuracy_at_training_mix"),
    "Worst group, by mean accuracy": ("mean_accuracy", "worst_group_accuracy"),
    "Worst group, test oracle": ("oracle", "worst_group_accuracy"),
}


def groups(task: Task) -> None:
    facts, scores = labels.about(task), labels.in_percent(task)
    names = labels.titles(task)
    needs = {each["method"]: each["group_labels"] for each in labels.evaluations(task)}
    rows: list[Row] = [
        {_FIRST: names[method], "Group labels": labels.GROUP_LABELS[need]}
        | {
            column: cell(scores, method=method, rule=rule, metric=metric)
            for column, (rule, metric) in _COLUMNS.items()
        }
        for method, need in needs.items()
    ]
    rows += reference_rows(_FIRST, dict.fromkeys(_COLUMNS, facts))
    caption = (
        f"{facts['title']}: test accuracy in percent, as mean ± standard deviation over seeds. "
        "Steps and settings are chosen by the worst validation group, which takes group labels "
        "for every method but XRM. Choosing by mean accuracy takes none. The oracle chooses on "
        "the test rows, so it is only an upper bound."
    )
    save_rows(task, rows, 2, caption)


def each_group(task: Task) -> None:
    facts, scores = labels.about(task), rows_where(labels.in_percent(task), rule="worst_group")
    seed, rows, cut = labels.evaluations(task)[0]["seed"], [], False
    names = labels.titles(task)
    measured = rows_where(scores, seed=seed, metric=[f"group_{part}" for part in _PARTS])
    for method, own in measured.groupby("method", sort=False):
        table = own.pivot_table("value", "group", "metric", sort=False)
        cut |= len(table) > _MOST_GROUPS
        shown = table.nsmallest(_MOST_GROUPS, "group_accuracy") if cut else table
        name = names[str(method)]
        rows += [{_FIRST: name, "Group": group, **_cells(row)} for group, row in shown.iterrows()]
    rows += reference_rows(_FIRST, {"Accuracy": facts})
    caption = (
        f"{facts['title']}, seed {seed}: each test group's accuracy in percent, with Wilson's "
        f"interval{f', for the worst {_MOST_GROUPS} groups' * cut}. metrics.csv has them all, for "
        "every seed."
    )
    save_rows(task, rows, 2 if len(measured) else 1, caption)


def _cells(row: pd.Series) -> Row:
    count, accuracy, low, high = (row[f"group_{part}"] for part in _PARTS)
    interval = f"{low:.1f} to {high:.1f}"
    return {"Rows": f"{count:,.0f}", "Accuracy": f"{accuracy:.1f}", "95% interval": interval}
