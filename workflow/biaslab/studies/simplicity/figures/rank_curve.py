"""P⊥-pC against the rank of P."""

from matplotlib.ticker import MaxNLocator

from biaslab.pipeline.task import Task
from biaslab.report.scores import gather, select
from biaslab.report.style import THEORY, legend, lines, panels, save_figure
from biaslab.studies.simplicity.figures.colours import COLOURS
from biaslab.studies.simplicity.labels import FINDERS, REGIMES, named


def rank_curve(task: Task) -> None:
    curves = select(gather(task), metric="val_p_perp_pc")
    params = [source.record["spec"]["params"] for source in task.inputs.values()]
    threshold = next(each["threshold"] for each in params if "threshold" in each)
    figure, axes = panels(3, height=2.6, sharey=True)
    for axis, (regime, title) in zip(axes, REGIMES.items(), strict=True):
        rows = select(curves, regime=regime)
        shown = rows.assign(finder=named(rows["finder"], FINDERS))
        lines(axis, shown, "rank", "finder", COLOURS, markersize=2.5)
        axis.set(xlabel="Rank k of P", ylabel="P⊥-pC (%)", title=title)
        axis.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    for axis in axes:
        axis.axhline(threshold, label=f"Rule: {threshold:g}%", **THEORY)
    axes[0].set_yscale("symlog", linthresh=2, linscale=0.5)
    axes[0].set_yticks([0, 2, 5, 10, 20, 50, 100], ["0", "2", "5", "10", "20", "50", "100"])
    axes[0].set_ylim(-0.2, 110)
    legend(figure, 5)
    caption = (
        "How often a digit's prediction changes when everything outside k of the 784 directions "
        "is replaced, on validation rows. Look for the networks' own directions dropping far below "
        "the PCA and random controls; the rule takes the first k under the dashed line. A linear "
        "model needs only nine by construction, so a low rank is no evidence of a shortcut."
    )
    save_figure(task, figure, curves, caption)
