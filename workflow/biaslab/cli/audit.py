"""`biaslab audit` and `biaslab predict`."""

import csv
import json
import shutil
import sys
import textwrap
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from biaslab._errors import UserError, plain_errors


def _option(about: str, metavar: str = "COL") -> Any:
    return typer.Option(help=about, metavar=metavar, show_default=False)


_File = Annotated[
    str, typer.Argument(metavar="FILE", help="CSV, TSV, Parquet, xlsx or JSON Lines, or gzipped.")
]
_Features = Annotated[str | None, _option("Embeddings, with a row for each of FILE's.", "X.npy")]
_Root = Annotated[str | None, _option("Where image paths start. Default: FILE's folder.", "DIR")]
_Columns = Annotated[list[str] | None, _option("The names, if FILE has no header.", "A,B,...")]
_Separator = Annotated[str | None, _option("Only if it is not recognised.", "CHAR")]
_Encoding = Annotated[str | None, _option("Only if it is not recognised.", "NAME")]
_Sheet = Annotated[str | None, _option("A workbook's sheet.", "NAME")]


def audit(
    file: _File,
    label: Annotated[str, _option("The column of classes.")],
    group: Annotated[list[str] | None, _option("Repair for these groups. Repeatable.")] = None,
    split: Annotated[str | None, _option("Holds train, val and test.")] = None,
    drop: Annotated[list[str] | None, _option("Do not use as an input. Repeatable.")] = None,
    id: Annotated[str | None, _option("Rows that share it stay on one side.")] = None,
    text: Annotated[str | None, _option("Classify the texts in this column.")] = None,
    image: Annotated[str | None, _option("Classify the images at these paths.")] = None,
    features: _Features = None,
    predictions: Annotated[str | None, _option("Audit the model that made these.")] = None,
    kind: Annotated[
        list[str] | None,
        _option(
            "Read a column as number, date, duration, category, code, identifier or text. "
            "Repeatable.",
            "COL=KIND",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For splits and folds.")] = 0,
    out: Annotated[str | None, _option("Default: results/audits/<name>.", "DIR")] = None,
    name: Annotated[str | None, _option("For MLflow too. Default: FILE's own.", "NAME")] = None,
    publish: Annotated[
        bool, typer.Option("--publish", help="Send the page and model to a remote MLflow server.")
    ] = False,
    method: Annotated[str | None, _option("Return this one, such as xrm.", "NAME")] = None,
    backbone: Annotated[
        str | None,
        _option("A hub name or folder. Default: TF-IDF, or microsoft/resnet-50.", "NAME"),
    ] = None,
    image_size: Annotated[
        int | None, _option("Pixels a side. Default: the backbone's.", "N")
    ] = None,
    root: _Root = None,
    columns: _Columns = None,
    separator: _Separator = None,
    encoding: _Encoding = None,
    sheet: _Sheet = None,
) -> None:
    """Find what a classifier leans on and who it fails, and get a better one.

    Writes report.html, summary.json and a model. Without --group it repairs nothing, and says what
    to try next.

    \b
      biaslab audit loans.csv --label default
      biaslab audit loans.csv --label default --group region --out loans_audit
      biaslab audit photos.csv --label animal --image path --group style
    """
    options = {key: value for key, value in locals().items() if key not in ("name", "kind")}
    started = time.monotonic()
    from biaslab.audit._launch import launch, validated
    from biaslab.audit._names import audit_name, default_name
    from biaslab.tracking.audit_sharing import audit_notices

    def say(step: str) -> None:
        print(f"{time.monotonic() - started:4.0f} s  {step}", file=sys.stderr, flush=True)

    with plain_errors():
        settings = validated(options | {"columns": _names(columns), "kinds": _kinds(kind or [])})
        folder = launch(audit_name(name) if name else default_name(settings), settings, say)
    _show(json.loads((folder / "summary.json").read_bytes()), folder)
    for notice in audit_notices():
        print(_printable(notice))


def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `biaslab audit` wrote.")],
    file: _File,
    out: Annotated[Path | None, _option("Default: predictions.csv.", "CSV")] = None,
    keep: Annotated[list[str] | None, _option("Copy it across, as for an id. Repeatable.")] = None,
    features: _Features = None,
    root: _Root = None,
    columns: _Columns = None,
    separator: _Separator = None,
    encoding: _Encoding = None,
    sheet: _Sheet = None,
) -> None:
    """Write an audit's model's prediction for each row of FILE, in order.

    FILE needs only the columns that the model uses.
    """
    options = {**locals(), "columns": _names(columns)}
    from biaslab._phrases import counted
    from biaslab.audit.model.predict import predict_file

    with plain_errors():
        rows, out, notes = predict_file(folder, options, out)
    for note in notes:
        print(_printable(note), file=sys.stderr)
    print(_printable(f"Wrote {counted(rows, 'prediction')} to {out}."))


def _names(given: list[str] | None) -> list[str]:
    """One option lists all names, as a header would. A repeated one has a name each time."""
    if given and len(given) == 1:
        return [name.strip() for name in next(csv.reader(given, skipinitialspace=True))]
    return given or []


def _kinds(given: list[str]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for pair in given:
        column, _, kind = pair.rpartition("=")
        if not column:
            raise UserError(f"--kind takes COLUMN=KIND, such as zip=category, not {pair!r}.")
        if kinds.setdefault(column, kind) != kind:
            raise UserError(f"--kind gives {column!r} as {kinds[column]} and as {kind}. Keep one.")
    return kinds


def _show(summary: dict[str, Any], folder: Path) -> None:
    width = min(shutil.get_terminal_size().columns, 100)

    def wrapped(text: str, start: str = "") -> str:
        indents = {"initial_indent": start, "subsequent_indent": " " * len(start)}
        return textwrap.fill(text, width, break_on_hyphens=False, **indents)  # type: ignore[arg-type]

    lines = ["", wrapped(summary["headline"]), *(wrapped(s, "- ") for s in summary["findings"])]
    if unlabelled := summary["rows"] - summary["training_rows"] - summary["test_rows"]:
        lines.append(f"- Rows left out for having no label: {unlabelled:,}.")
    lines += ["", f"  {'On test rows':<20}{'overall':>8}{'worst':>8}"]
    for method, scores in summary["methods"].items():
        values = f"{scores['accuracy']:>8.1%}{scores['worst_group_accuracy']:>8.1%}"
        lines.append(f"  {method:<20}{values}{'  returned' * (method == summary['chosen'])}")
    for step in summary["next"]:
        lines += ["", wrapped(f"{step['when']}:"), f"  {step['command']}"]
    lines += ["", f"The report, with what was done to the file: {folder / 'report.html'}"]
    print(_printable("\n".join(lines)))


def _printable(text: str) -> str:
    """A file's control characters must not reach the terminal, which may also lack some letters."""
    plain = "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
    encoding = sys.stdout.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        plain = plain.replace("“", '"').replace("”", '"')
    return plain.encode(encoding, "backslashreplace").decode(encoding)
