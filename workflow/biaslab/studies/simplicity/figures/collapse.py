"""The first layer's effective rank over training."""

import pandas as pd

from biaslab.pipeline.task import Task
from biaslab.report.scores import gather, rows_where
from biaslab.report.style import BLUE, PALETTE, THEORY, legend, lines, panels, save_figure
from biaslab.studies.simplicity.figures.axes import log_axis
from biaslab.studies.simplicity.figures.colours import COLOURS
from biaslab.studies.simplicity.labels import DATA, REGIMES, named


def ifm_collapse(task: Task) -> None:
    ranks = rows_where(gather(task, "curves"), metric="by_step/effective_rank")
    shown = ranks.assign(data=named(ranks["data"], DATA))
    colours = dict(zip(shown["data"].unique(), (PALETTE[i] for i in (0, 2, 7)), strict=True))
    figure, (over_time, units) = panels(2, height=2.6)
    lines(over_time, shown, "step", "data", colours, wide_first=True)
    over_time.axhline(1, label="Two-neuron max-margin network", **THEORY)
    over_time.set(xlabel="Step", ylabel="Effective rank of W", ylim=(0, None))

    neurons = rows_where(gather(task, "neurons"), data="ifm")
    units.scatter(neurons["weight"], neurons["bias"], s=6, color=BLUE, alpha=0.4, linewidth=0)
    margin, reach = neurons["margin"].iloc[0], neurons["weight"].abs().max()
    if margin >= 1:
        units.plot([-reach, 0, reach], [reach / margin, 0, reach / margin], **THEORY)
    units.set(xlabel="Weight on the linear coordinate", ylabel="Bias", title="Hidden units, IFM")
    legend(figure)
    caption = (
        "A rich network on the independent features model (IFM). Left: look for the rank falling "
        "to one, with or without a rotation, and staying high when the linear coordinate's margin "
        "is small. Right: the trained units of all seeds should lie on two rays, near the dashed "
        "ones of slope ±1/γ that the max-margin network has for γ ≥ 1."
    )
    save_figure(task, figure, pd.concat([ranks, neurons]), caption)


def digits_effective_rank(task: Task) -> None:
    ranks = rows_where(
        gather(task, "curves"), metric="by_step/effective_rank", regime=["rich", "lazy"]
    )
    figure, (axis,) = panels()
    lines(axis, ranks.assign(regime=named(ranks["regime"], REGIMES)), "step", "regime", COLOURS)
    axis.axhline(9, label="Classes − 1", **THEORY)
    log_axis(axis, "y", [10, 20, 50, 100])
    axis.set(xlabel="Step", ylabel="Effective rank of W")
    legend(figure)
    caption = (
        "The first layer on real digits. Look for the rich network's rank falling towards the "
        "nine directions that a linear classifier of ten classes needs, while the lazy network "
        "keeps the rank of its random start."
    )
    save_figure(task, figure, ranks, caption)
