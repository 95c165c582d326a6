import numpy as np


def evaluate(task):
    task.metrics["total"] = float(np.load(task.inputs["model"].folder / "w.npy").sum())
