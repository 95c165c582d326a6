"""The study's claim."""

from biaslab.extend import Rule, Task, gather, judge, save_claims, select


def claims(task: Task) -> None:
    gaps = select(gather(task), scale=0)["value"]
    statement = "From zero, gradient descent ends at the interpolator of least norm."
    save_claims(task, [judge("least_norm", statement, Rule("distance", below=1e-6), gaps)])
