"""An audit's groups and methods as CSV, Markdown and LaTeX."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from biaslab.audit.report.result import Result, title
from biaslab.pipeline.task import Task
from biaslab.report.tables import save_table
from biaslab.tables.writing import write_safe_csv


def group_records(result: Result) -> list[dict[str, Any]]:
    """Accuracies run from 0 to 1, and are None for a group with no test rows."""
    return [
        {
            "group": group["name"],
            "training_rows": group["training_rows"],
            "test_rows": group["test_rows"],
            "too_small": group["too_small"],
            **{
                when + ending: group.get(when, {}).get(key)
                for when in ("before", "after")
                for key, ending in (("accuracy", ""), ("low", "_low"), ("high", "_high"))
            },
        }
        for group in result.groups
    ]


def method_records(result: Result) -> dict[str, dict[str, float]]:
    names = ("accuracy", "worst_group_accuracy", "accuracy_at_training_mix")
    return {method: {n: scores[n] for n in names} for method, scores in result.methods.items()}


def interval(value: dict[str, float] | None) -> str:
    if not value:
        return "–"
    return f"{100 * value['accuracy']:.1f} ({100 * value['low']:.1f}–{100 * value['high']:.1f})"


def write_tables(task: Task, result: Result, folder: Path) -> None:
    methods = pd.DataFrame.from_dict(method_records(result), orient="index")
    write_safe_csv(pd.DataFrame(group_records(result)), folder / "groups.csv")
    write_safe_csv(methods.reset_index(names="method"), folder / "methods.csv")
    groups = [
        (g["name"], f"{g['test_rows']:,}", interval(g.get("before")), interval(g.get("after")))
        for g in result.groups
    ]
    scores = [
        (title(name), f"{100 * row['accuracy']:.1f}", f"{100 * row['worst_group_accuracy']:.1f}")
        for name, row in result.methods.items()
    ]
    tables = {
        "groups": pd.DataFrame(groups, columns=["Group", "Test rows", "Before", "After"]),
        "methods": pd.DataFrame(scores, columns=["Method", "Overall", f"Worst {result.noun}"]),
    }
    for name, table in tables.items():
        own = replace(task, folder=folder, params={"name": name}, notes={})
        save_table(
            own, table, 1, "Accuracy on test rows in percent. Intervals are Wilson's, at 95%."
        )
