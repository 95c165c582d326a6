"""The two regimes across widths."""

from biaslab.pipeline.task import Task
from biaslab.report.scores import gather, rows_where
from biaslab.report.style import legend, lines, panels, save_figure
from biaslab.studies.simplicity.figures.axes import log_axis
from biaslab.studies.simplicity.figures.colours import COLOURS
from biaslab.studies.simplicity.labels import REGIMES, named

_AXES = {
    "effective_rank": "Effective rank of W",
    "weight_movement": "‖ΔW‖ / ‖W₀‖",
    "p_perp_pc": "P⊥-pC (%)",
    "accuracy": "Test accuracy (%)",
}


def width_sweep(task: Task) -> None:
    scores = rows_where(gather(task), metric=list(_AXES))
    shown = scores.assign(regime=named(scores["regime"], REGIMES))
    shown.loc[shown["metric"] == "accuracy", "value"] *= 100
    figure, axes = panels(len(_AXES), height=2.1)
    for axis, (metric, label) in zip(axes, _AXES.items(), strict=True):
        lines(axis, rows_where(shown, metric=metric), "width", "regime", COLOURS)
        log_axis(axis, "x", sorted(scores["width"].unique()))
        axis.set(xlabel="Width", ylabel=label)
    for axis in axes[:3]:
        axis.set_ylim(bottom=0)
    legend(figure)
    caption = (
        "Downsampled digits at several widths, with P from the gradient SVD. Look for the lazy "
        "network's rank growing with the width and its weights moving less, while the rich "
        "network's rank levels off. A low P⊥-pC in both means that few directions decide even "
        "without a collapse."
    )
    save_figure(task, figure, scores, caption)
