"""Gradient descent on ten rows in fifty dimensions."""

import numpy as np

from biaslab.extend import Task, report_progress


def train(task: Task) -> None:
    rng = np.random.default_rng(task.seed)
    x, y = rng.normal(size=(10, 50)), rng.normal(size=10)
    weights = task.params["scale"] * rng.normal(size=50)
    for step in range(task.params["steps"]):
        residual = x @ weights - y
        weights -= 0.005 * x.T @ residual
        report_progress("train_loss", step, residual @ residual)  # For MLflow's live curves.
    np.savez(task.folder / "fit.npz", x=x, y=y, weights=weights)
