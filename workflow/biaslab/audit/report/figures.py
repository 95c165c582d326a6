"""An audit's figures. Users' names are drawn as they are, never read as mathematics."""

import textwrap
import warnings
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from biaslab.audit.report.result import Result, title
from biaslab.pipeline.task import Task
from biaslab.report.style import PAGE_WIDTH, PALETTE, legend, panels

_MOST_GROUPS = 24
_BEFORE, _AFTER = PALETTE[1], PALETTE[0]
# The browser draws an SVG's text, so it shows any script that the reader has a font for.
_AS_TEXT: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "biaslab"}


def draw(task: Task) -> None:
    result = Result(task)
    drawings = {"groups": _groups}
    drawings |= {"reliance": _reliance} if "columns" in result.found else {"rank_curve": _ranks}
    with mpl.rc_context(_AS_TEXT), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, drawing in drawings.items():
            figure = drawing(result)
            figure.set_figwidth(PAGE_WIDTH)
            legend(figure, 2)
            figure.savefig(task.folder / f"{name}.svg", metadata={"Date": None})
            figure.set_layout_engine("none")
            figure.savefig(task.folder / f"{name}.pdf", metadata={"CreationDate": None})


def _groups(result: Result) -> Figure:
    groups = sorted(result.measured, key=lambda group: group["before"]["accuracy"])[:_MOST_GROUPS]
    figure, axis = _rows([f"{_short(g['name'])} ({g['test_rows']:,})" for g in groups])
    series = {
        "before": (f"Before: {title(result.before)}", _BEFORE, "o", -0.15),
        "after": (f"After: {title(result.chosen)}", _AFTER, "s", 0.15),
    }
    for when, (label, colour, marker, shift) in series.items():
        low, middle, high = (
            100 * np.array([group[when][key] for group in groups])
            for key in ("low", "accuracy", "high")
        )
        places = np.arange(len(groups)) + shift
        axis.hlines(places, low, high, color=colour, linewidth=1.2)
        axis.plot(middle, places, marker, color=colour, label=label, markersize=4, clip_on=False)
    axis.set(xlim=(0, 100), xlabel="Accuracy on test rows (%)")
    return figure


def _reliance(result: Result) -> Figure:
    columns = result.found["columns"]
    figure, axis = _rows([_short(entry["column"]) for entry in columns])
    first = "A stand-in for your model" if result.before == "existing" else "Plain boosted trees"
    places = np.arange(len(columns))
    for key, label, colour, shift in (
        ("lost", first, _BEFORE, -0.19),
        ("lost_after", f"Returned: {title(result.chosen)}", _AFTER, 0.19),
    ):
        lost = [max(entry[key], 0) for entry in columns]
        axis.barh(places + shift, lost, 0.38, color=colour, label=label, linewidth=0)
    axis.set(xlabel="AUC lost when the column is shuffled")
    return figure


def _ranks(result: Result) -> Figure:
    figure, (axis,) = panels(height=2.7)
    for entry in result.found["mixing"]:
        is_own = entry["source"] == "model"
        spans = "its own directions" if is_own else "axes of the data"
        axis.plot(
            np.arange(len(entry["curve"])) + 1,
            entry["curve"],
            "s--" if is_own else "o-",
            color=_BEFORE if entry["method"] == "erm" else _AFTER,
            # The first stays visible where the second coincides with it.
            markersize=6 if entry["method"] == "erm" else 3,
            linewidth=2.8 if entry["method"] == "erm" else 1.2,
            clip_on=False,
            label=f"{title(entry['method'])}: {spans}",
        )
    axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    axis.set(xlabel="Directions kept", ylabel="Predictions that change (%)", ylim=(0, None))
    return figure


def _rows(labels: list[str]) -> tuple[Figure, Axes]:
    lines = max(label.count("\n") + 1 for label in labels)
    figure, (axis,) = panels(height=0.9 + len(labels) * (0.12 + 0.13 * lines))
    axis.set_yticks(range(len(labels)), labels)
    axis.set_ylim(len(labels) - 0.5, -0.5)
    axis.grid(axis="x", color="0.9")
    axis.set_axisbelow(True)
    return figure, axis


def _short(name: str) -> str:
    """Control characters would break the SVG."""
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return textwrap.fill(printable, 46, max_lines=2, placeholder="…")
