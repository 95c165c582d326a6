"""That distance, against the scale of the start."""

from biaslab.extend import PALETTE, Task, gather, lines, panels, save_figure


def draw(task: Task) -> None:
    scores = gather(task)
    figure, (axis,) = panels()
    lines(axis, scores, "scale", "method", {"gd": PALETTE[0]})
    axis.set(xlabel="Scale of the start", ylabel="Distance from least norm")
    save_figure(task, figure, scores, "Only a start at zero ends at the least norm.")
