"""How far training ended from the interpolator of least norm."""

import numpy as np

from biaslab.extend import Task
from biaslab.metrics import recovery_error


def evaluate(task: Task) -> None:
    fit = np.load(task.inputs["model"].folder / "fit.npz")
    task.metrics["gap"] = recovery_error(fit["weights"], np.linalg.pinv(fit["x"]) @ fit["y"])
    task.save_table("scores", [{"metric": "gap", "value": task.metrics["gap"]}])
