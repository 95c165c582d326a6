"""P⊥-pC against the rank of P."""

from matplotlib.ticker import MaxNLocator

from biaslab.pipeline.task import Task
from biaslab.report.scores import gather, rows_where
from biaslab.report.style import THEORY, legend, lines, panels, save_figure
from biaslab.studies.simplicity.figures.colours import COLOURS
from biaslab.studies.simplicity.labels import FINDERS, REGIMES, named


def rank_curve(task: Task) -> None:
    scores = gather(task)
    curves = rows_where(scores, metric="val_p_perp_pc")
    params = [source.record["spec"]["params"] for source in task.inputs.values()]
    threshold = next(each["threshold"] for each in params if "threshold" in each)
    trained = set(scores["regime"])
    regimes = {name: title for name, title in REGIMES.items() if name in trained}
    figure, axes = panels(len(regimes), height=2.6, sharey=True)
    for axis, (regime, title) in zip(axes, regimes.items(), strict=True):
        rows = rows_where(curves, regime=regime)
        shown = rows.assign(finder=named(rows["finder"], FINDERS))
        lines(axis, shown, "rank", "finder", COLOURS, markersize=2.5)
        axis.set(xlabel="Rank k of P", ylabel="P⊥-pC (%)", title=title)
        axis.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    for axis in axes:
        axis.axhline(threshold, label=f"Rule: {threshold:g}%", **THEORY)
    axes[0].set_yscale("symlog", linthresh=2, linscale=0.5)
    axes[0].set_yticks([0, 2, 5, 10, 20, 50, 100], ["0", "2", "5", "10", "20", "50", "100"])
    axes[0].set_ylim(-0.2, 110)
    legend(figure, 5 if len(axes) > 1 else 2)
    caption = (
        "How often a prediction changes when everything outside k input directions is replaced, on "
        "validation rows. Look for the networks' own directions dropping far below the controls; "
        "the rule takes the first k under the dashed line. A linear model needs only one fewer "
        "than there are classes, so a low rank is no evidence of a shortcut."
    )
    save_figure(task, figure, curves, caption)
