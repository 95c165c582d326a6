"""search.csv: the rows of metrics.csv for each point, with a column for each searched setting."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from biaslab._errors import UserError
from biaslab.pipeline.task import Task
from biaslab.report.scores import gather, write_csv


def write_search(task: Task) -> None:
    points = task.params["points"]
    searches = []
    for name in dict.fromkeys(point["search"] for point in points):
        own = [point for point in points if point["search"] == name]
        rows = pd.concat([_rows(task, point) for point in own if point["runs"]], ignore_index=True)
        if best := task.params["best"].get(name):
            rows["best"] = _is_best(rows, _trial_columns(task, own), best, f"search.{name}.best")
        searches.append(rows)
    frame = pd.concat(searches, ignore_index=True)
    settings = dict.fromkeys(key for point in points for key in point["values"])
    leading = ["search", "point", *settings]
    write_csv(frame[leading + [name for name in frame if name not in leading]], task, "search")
    task.notes["caption"] = "Every measurement that a search changes, one per row and point."


def _rows(task: Task, point: Mapping[str, Any]) -> pd.DataFrame:
    rows = gather(replace(task, inputs={key: task.inputs[key] for key in point["runs"]}))
    values = {
        key: json.dumps(value) if isinstance(value, list | dict | None) else value
        for key, value in point["values"].items()
    }
    return rows.assign(search=point["search"], point=point["point"], **values)


def _trial_columns(task: Task, points: list[Mapping[str, Any]]) -> list[str]:
    """What tells the trials of one point apart. A label that follows the search does not."""
    trials = [[task.inputs[key].record["spec"]["trial"] for key in p["runs"]] for p in points]
    labels = dict.fromkeys(name for each in trials for trial in each for name in trial["settings"])

    def same_at_all_points(label: str) -> bool:
        # Within an experiment and method, because a search may vary which of those there are.
        values: dict[tuple[str, str], dict[int, set[Any]]] = {}
        for number, each in enumerate(trials):
            for trial in each:
                seen = values.setdefault((trial["experiment"], trial["method"]), {})
                seen.setdefault(number, set()).add(trial["settings"].get(label))
        return all(len({frozenset(v) for v in seen.values()}) == 1 for seen in values.values())

    return ["experiment", "method", *filter(same_at_all_points, labels)]


def _is_best(rows: pd.DataFrame, trial: list[str], best: Mapping[str, Any], key: str) -> pd.Series:
    """For each trial, the point with the best mean over seeds. A tie goes to the earlier point."""
    rows = rows.assign(_trial=rows.groupby(trial, dropna=False).ngroup())
    scores = _validation_scores(rows, best, key)
    seeds = rows.groupby("_trial")["seed"].nunique(dropna=False)
    means = scores.groupby(["_trial", "point"])["value"].agg(["mean", "count"]).reset_index()
    # A point that lacks a seed's score, as when it diverged, would be ranked by the rest alone.
    whole = means[means["count"] == means["_trial"].map(seeds)]
    ranked = whole.sort_values("mean", ascending=best["goal"] == "min", kind="stable")
    return rows["point"] == rows["_trial"].map(ranked.groupby("_trial")["point"].first())


def _validation_scores(rows: pd.DataFrame, best: Mapping[str, Any], key: str) -> pd.DataFrame:
    columns = [name for name in rows.columns if name != "_trial"]
    for column, wanted in {"metric": best["metric"], **best["where"]}.items():
        if column not in columns:
            raise UserError(f"{key}: there is no column {column}. There are: {', '.join(columns)}.")
        found = rows[rows[column].map(_as_text) == _as_text(wanted)]
        if found.empty:
            present = ", ".join(sorted(set(rows[column].dropna().map(_as_text))))
            raise UserError(f"{key}: no row has the {column} {wanted}. There are: {present}.")
        rows = found
    if "split" in rows and rows["split"].astype(str).str.contains("test").any():
        raise UserError(f"{key}: these rows include a test split. Add `where: {{split: val}}`.")
    counts = rows.groupby(["_trial", "point", "seed"], dropna=False)
    if counts.size().max() > 1:
        varying = [c for c in columns if c != "value" and counts[c].nunique(dropna=False).max() > 1]
        raise UserError(
            f"{key}: a seed has several rows of {best['metric']}. "
            f"Pick one under `where`, by {', '.join(varying)}."
        )
    return rows


def _as_text(value: object) -> str:
    """So that 4, 4.0 and the "4" of --config are equal."""
    try:
        return f"{float(str(value)):.12g}"
    except ValueError:
        return str(value).lower()
