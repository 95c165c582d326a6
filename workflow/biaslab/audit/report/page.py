"""Write an audit's folder: report.html, summary.json, the model, and details."""

import base64
import json
import shutil
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from biaslab.audit.model.package import package_model
from biaslab.audit.report import wording
from biaslab.audit.report.examples import RowPreviews
from biaslab.audit.report.result import METHODS, Result, change
from biaslab.audit.report.tables import group_records, interval, method_records, write_tables
from biaslab.pipeline.task import Task

FORMAT = 1


def write_report(task: Task) -> None:
    result, details = Result(task), task.folder / "details"
    summary = _summary(result)
    text = json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False)
    (task.folder / "summary.json").write_text(text + "\n", encoding="utf-8")
    details.mkdir()
    figures = task.inputs["figures"]
    for name in figures.record["files"]:
        shutil.copyfile(figures.folder / name, details / name)
    write_tables(task, result, details)
    package_model(task, result, task.folder / "model")
    (task.folder / "report.html").write_text(_page(task, result, summary), encoding="utf-8")


def _summary(result: Result) -> dict[str, Any]:
    kept = ("column", "value", "count", "accuracy", "class_accuracy")
    return {
        "format": FORMAT,
        "audited": {key: result.settings.get(key) for key in ("file", "label", "features")},
        "rows": result.facts["rows"],
        "suspects": [{"column": s["column"], "reason": s["reason"]} for s in result.suspects],
        "chosen": result.chosen,
        "methods": method_records(result),
        "headline": wording.headline(result),
        "findings": wording.sentences(result),
        "next": wording.next_steps(result),
        "training_rows": sum(group["training_rows"] for group in result.groups),
        "test_rows": sum(group["test_rows"] for group in result.groups),
        "groups": group_records(result),
        "slices": [
            {"label": result.facts["classes"][found["label"]]} | {key: found[key] for key in kept}
            for found in result.slices
        ],
        "mixing": result.found.get("mixing", []),
        "notes": result.facts["notes"],
    }


def _page(task: Task, result: Result, summary: dict[str, Any]) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "percent": lambda value: "–" if value is None else f"{100 * value:.1f}",
        "points": lambda group: f"{100 * change(group):+.1f}".replace("-", "−"),
        "count": "{:,}".format,
        "interval": interval,
    }
    template = Path(__file__).with_name("report.html.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        result=result,
        summary=summary,
        names=METHODS,
        kind=task.params["kind"],
        command=wording.command(result.settings),
        example=RowPreviews(task, result),
        figures={
            path.stem: base64.b64encode(path.read_bytes()).decode()
            for path in (task.folder / "details").glob("*.svg")
        },
        versions=task.inputs["models"].record["versions"],
    )
