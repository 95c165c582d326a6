"""`biaslab check`."""

import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

from biaslab._errors import UserError
from biaslab.cli import audit_options as shared
from biaslab.cli.audit_options import option
from biaslab.cli.terminal import finding_lines, printable

_FAILED, _NOT_CHECKED = 1, 2


def check(
    file: shared.File,
    label: Annotated[str, option("The column of true classes, or of true numbers.")],
    predictions: shared.Predictions = None,
    scores: shared.Scores = None,
    threshold: shared.Threshold = None,
    model: shared.Model = None,
    baseline: Annotated[str | None, option("Another model's answers, or its MLflow URI.")] = None,
    group: Annotated[list[str] | None, option("Score each of these groups. Repeatable.")] = None,
    positive: shared.Positive = None,
    min_worst: Annotated[
        float | None, option("Fail under this worst-group accuracy.", "0..1")
    ] = None,
    max_drop: Annotated[
        float | None, option("Fail if all rows or a group lose more to the baseline.", "0..1")
    ] = None,
    max_error: Annotated[
        float | None, option("Fail over this mean absolute error in a group.", "X")
    ] = None,
    regression: Annotated[
        bool, typer.Option("--regression", help="The label is a quantity, though of few values.")
    ] = False,
    out: Annotated[Path | None, option("Default: results/checks/<FILE's name>.", "DIR")] = None,
    drop: Annotated[
        list[str] | None, option("Neither slice by it nor pass it on. Repeatable.")
    ] = None,
    id: Annotated[str | None, option("Rows that share it count as related.")] = None,
    kind: shared.Kinds = None,
    columns: shared.Columns = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
) -> None:
    """Score a model on every row of FILE, by group and slice. Nothing is trained.

    Writes report.html and summary.json. Exits with 0, with 1 if a gate fails, or with 2 on bad
    input or any other error. FILE should hold only rows that the model did not train on.

    \b
      biaslab check test.csv --label y --predictions new --group region --min-worst 0.6
      biaslab check test.csv --label y --predictions new --baseline old --max-drop 0.02
      biaslab check test.csv --label y --scores p --threshold 0.35 --positive yes
    """
    options = {**locals(), "group": group or [], "columns": shared.names(columns)}
    from biaslab.audit._names import audit_name
    from biaslab.audit.check import run_check
    from biaslab.pipeline.paths import RESULTS

    out = out or RESULTS / "checks" / audit_name(Path(file).stem)
    try:
        summary = run_check(options | {"kinds": shared.kinds(kind or [])}, out.expanduser())
    except UserError as error:
        print(printable(str(error)), file=sys.stderr)
        raise typer.Exit(_NOT_CHECKED) from None
    except Exception:  # Python would exit with 1, which CI would take for a failed gate.
        traceback.print_exc()
        raise typer.Exit(_NOT_CHECKED) from None
    for note in summary["notes"]:
        print(printable(note), file=sys.stderr)
    print(printable("\n".join([*finding_lines(summary), "", f"The report: {out / 'report.html'}"])))
    if not summary["passed"]:
        raise typer.Exit(_FAILED)
