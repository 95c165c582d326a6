"""One look for every figure, sized for a two-column paper."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, ScalarFormatter

from biaslab.pipeline.task import Task
from biaslab.report.scores import write_csv

COLUMN_WIDTH, PAGE_WIDTH = 3.3, 6.8
PALETTE = sns.color_palette("colorblind")
THEORY: dict[str, Any] = {"color": "0.15", "linestyle": "--", "linewidth": 1}
_MARKERS = "os^Dv<>PX"
_RANGE_OVER_SEEDS = ("pi", 100)


def panels(
    columns: int = 1, rows: int = 1, *, height: float = 2.4, **options: Any
) -> tuple[Figure, list[Axes]]:
    sns.set_theme(
        context="paper",
        style="ticks",
        palette=PALETTE,
        font="DejaVu Sans",
        font_scale=0.85,
        rc={
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "pdf.fonttype": 42,
        },
    )
    figure = Figure((COLUMN_WIDTH if columns == 1 else PAGE_WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def lines(
    axis: Axes,
    frame: pd.DataFrame,
    x: str,
    hue: str,
    colours: Mapping[str, Any],
    *,
    wide_first: bool = False,
    **options: Any,
) -> None:
    """The mean of `value` over seeds, with their range as a band.

    `wide_first` keeps the first line visible where another coincides with it.
    """
    groups = frame.dropna(subset="value").groupby(hue, sort=False)
    for index, (name, rows) in enumerate(groups):
        wide = wide_first and index == 0
        style = {
            "marker": _MARKERS[index % len(_MARKERS)],
            "markersize": 5 if wide else 3,
            "linewidth": 2.8 if wide else 1.2,
            "markeredgewidth": 0,
            **options,
        }
        sns.lineplot(
            rows,
            x=x,
            y="value",
            color=colours[str(name)],
            label=name,
            errorbar=_RANGE_OVER_SEEDS,
            err_kws={"linewidth": 0},
            legend=False,
            ax=axis,
            **style,
        )


def bars(axis: Axes, frame: pd.DataFrame, label: str, colours: Mapping[str, Any]) -> None:
    """A horizontal bar per label at the mean of `value`, with a dot per seed."""
    groups = list(frame.groupby(label, sort=False)["value"])
    for position, (name, values) in enumerate(groups):
        axis.barh(position, values.mean(), 0.7, color=colours[str(name)], linewidth=0)
        axis.plot(values, [position] * len(values), ".", color="0.15", markersize=3, clip_on=False)
    axis.set_yticks(range(len(groups)), [str(name) for name, _ in groups])
    axis.set_ylim(max(len(groups), 1) - 0.5, -0.5)


def log_axis(axis: Axes, which: str, ticks: Sequence[float]) -> None:
    """A logarithmic x or y axis with plain numbers at the given ticks."""
    axis.set(**{f"{which}scale": "log"})
    side = getattr(axis, f"{which}axis")
    side.set_ticks(ticks)
    side.set_major_formatter(ScalarFormatter())
    side.set_minor_locator(NullLocator())


def legend(figure: Figure, columns: int = 4) -> None:
    """One legend below all panels."""
    entries = {
        label: handle
        for axis in figure.axes
        for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(entries.values(), list(entries), loc="outside lower center", ncols=columns)


def save_figure(task: Task, figure: Figure, data: pd.DataFrame, caption: str) -> None:
    """Write the PDF, the PNG and the plotted numbers. Equal numbers give equal bytes."""
    name = task.params["name"]
    figure.savefig(task.folder / f"{name}.png", dpi=200)
    figure.set_layout_engine("none")
    figure.savefig(task.folder / f"{name}.pdf", dpi=200, metadata={"CreationDate": None})
    write_csv(data.dropna(axis="columns", how="all"), task, name)
    task.notes.update(caption=caption, inches=figure.get_figwidth())
