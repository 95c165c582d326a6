"""The report stage: diagnose, and write report.html, summary.json, the model and details."""

import base64
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from biaslab._spreadsheets import write_safe_csv
from biaslab.audit.diagnose.cases import Cases
from biaslab.audit.diagnose.diagnosis import Diagnosis, UsersModel
from biaslab.audit.fit.fitting import Fitted
from biaslab.audit.fit.train import load_fitted
from biaslab.audit.model.encoders import encode
from biaslab.audit.model.package import package_model
from biaslab.audit.prepare import splits, stored
from biaslab.audit.prepare.answers import Answers
from biaslab.audit.report import commands, wording
from biaslab.audit.report.audit_findings import audit_findings
from biaslab.audit.report.examples import RowPreviews
from biaslab.audit.report.figures import draw
from biaslab.audit.report.rendering import as_json, render
from biaslab.audit.report.tables import comparable_methods, frames_of
from biaslab.pipeline.task import Task
from biaslab.report.tables import save_table

FORMAT = 1


def write_report(task: Task) -> None:
    params, fitted = task.params, load_fitted(task.inputs["models"].folder)
    about = stored.load_about(task, test_labels=True)
    with threadpool_limits(1):
        found = _diagnosis(task, about, fitted).findings()
    for suspect in found["suspects"]:
        suspect["column"] = suspect["column"] or params["settings"]["text"][0]
    found["columns"] = list(stored.load_schema(task).columns)
    found["guessed"] = fitted.guessed
    summary = _summary(task, found, fitted)
    (task.folder / "summary.json").write_text(as_json(summary), encoding="utf-8")
    (details := task.folder / "details").mkdir()
    draw(summary, details)
    _write_tables(task, summary, details)
    package_model(task, fitted, task.folder / "model")
    page = render(
        "audit",
        summary=summary,
        found=found,
        methods=comparable_methods(summary),
        settings=params["settings"],
        fitted=fitted,
        classes=task.inputs["rows"].notes["classes"],
        kind=params["kind"],
        command=commands.command(params["settings"]),
        example=RowPreviews(task, about),
        figures={p.stem: base64.b64encode(p.read_bytes()).decode() for p in details.glob("*.svg")},
        versions=task.inputs["models"].record["versions"],
    )
    (task.folder / "report.html").write_text(page, encoding="utf-8")


def _diagnosis(task: Task, about: pd.DataFrame, fitted: Fitted) -> Diagnosis:
    params, facts, settings = task.params, task.inputs["rows"].notes, task.params["settings"]
    y, attribute, units, test, blocks = (
        about[n].to_numpy() for n in ("y", "attribute", "unit", "test", "block")
    )
    table = stored.load_table(task, len(about))
    outside = [] if params["kind"] == "table" or params["with_columns"] else list(table.columns)
    if params["kind"] == "image":
        looks = pd.read_parquet(task.inputs["data"].folder / stored.LOOKS).iloc[about["position"]]
        looks = looks.drop(columns=list(table), errors="ignore").set_axis(table.index)
        table, outside = pd.concat([table, looks], axis=1), outside + list(looks.columns)
    kinds = stored.load_schema(task).kinds
    cases = Cases(
        table,
        y,
        attribute,
        units,
        settings["label"],
        facts["classes"],
        facts["attributes"],
        kinds,
        outside,
    )
    theirs = _users_model(task, about)
    has_scores = theirs is not None and not np.isnan(theirs.answers.score).all()
    positive = facts["positive"] if has_scores or "positive" in settings else None
    design = encode(fitted.encoder, stored.load_inputs(task, about, np.ones(len(about), bool)))
    return Diagnosis(cases, test, blocks, fitted, design, positive, theirs, settings.get("seed", 0))


def _users_model(task: Task, about: pd.DataFrame) -> UsersModel | None:
    if "answers" in task.params:
        answers = Answers.load(task.params["answers"])
    elif "predicted" in about:
        answers = Answers(
            about["predicted"].to_numpy(), about["score"].to_numpy(), about["confidence"].to_numpy()
        )
    else:
        return None
    given = about["given"].to_numpy(), task.params["settings"].get("unseen", False)
    return UsersModel(answers, splits.judged_rows(*given), bool(splits.unseen_rows(*given).any()))


def _summary(task: Task, found: dict[str, Any], fitted: Fitted) -> dict[str, Any]:
    facts, settings, theirs = task.inputs["rows"].notes, task.params["settings"], found["existing"]
    rates = {"existing": theirs["rates"] if theirs else [], fitted.chosen: found["rates"]}
    summary = {
        "format": FORMAT,
        "audited": {key: settings.get(key) for key in ("file", "label", "features")},
        "rows": facts["rows"],
        "training_rows": sum(group["training_rows"] for group in found["groups"]),
        "test_rows": sum(group["test_rows"] for group in found["groups"]),
        "suspects": [{"column": s["column"], "reason": s["reason"]} for s in found["suspects"]],
        **{key: found[key] for key in ("chosen", "before", "methods", "groups", "reliance")},
        "group_readers": found["group_readers"],
        "existing": theirs
        and {key: theirs[key] for key in ("unseen", "rows", "accuracy", "groups")},
        "slices": [
            {key: value for key, value in each.items() if key != "examples"}
            for each in (theirs or found["plain"])["slices"]
        ],
        "harmed": found["harmed"],
        "rates": {name: rows for name, rows in rates.items() if rows},
        "shortcuts": fitted.shortcuts,
        "validation": {n: m["validation"] for n, m in fitted.methods.items() if "validation" in m},
        "frontier": fitted.frontier,
        "mixing": found["mixing"],
        "notes": facts["notes"],
    }
    words = audit_findings(summary, found, settings, facts)
    return summary | words | commands.suggestions(summary, found, task.params)


def _write_tables(task: Task, summary: dict[str, Any], folder: Path) -> None:
    for name, frame in frames_of(summary).items():
        if len(frame):
            write_safe_csv(
                frame.reset_index() if frame.index.name else frame, folder / f"{name}.csv"
            )

    def interval(group: dict[str, Any], when: str) -> str:
        values = [100 * (group[when + end] or 0) for end in ("", "_low", "_high")]
        return "{:.1f} ({:.1f}–{:.1f})".format(*values) if group["test_rows"] else "–"

    groups = [
        (g["group"], f"{g['test_rows']:,}", interval(g, "before"), interval(g, "after"))
        for g in summary["groups"]
    ]
    scores = [
        (
            wording.title(name) + " (reads the group)" * (name in summary["group_readers"]),
            f"{100 * row['accuracy']:.1f}",
            f"{100 * row['worst_group_accuracy']:.1f}",
        )
        for name, row in comparable_methods(summary).items()
    ]
    worst = "Worst group" if task.params["settings"].get("group") else "Worst class"
    tables = {
        "groups": pd.DataFrame(groups, columns=["Group", "Test rows", "Before", "After"]),
        "methods": pd.DataFrame(scores, columns=["Method", "Overall", worst]),
    }
    for name, table in tables.items():
        own = replace(task, folder=folder, params={"name": name}, notes={})
        save_table(
            own, table, 1, "Accuracy on test rows in percent. Intervals are Wilson's, at 95%."
        )
