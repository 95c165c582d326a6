"""Fit and choose on the rows outside the test set, and store every method's scorer."""

import json

import numpy as np
from safetensors.numpy import save_file

from biaslab.audit.fit.fitting import fit_methods
from biaslab.audit.prepare.stored import load_about, load_inputs
from biaslab.pipeline.task import Task


def train(task: Task) -> None:
    about = load_about(task, test_labels=False)
    rows = ~about["test"].to_numpy()
    y, attribute, units = (about[name].to_numpy()[rows] for name in ("y", "attribute", "unit"))
    fitted = fit_methods(
        load_inputs(task, about, rows),
        y,
        attribute if task.params["group"] else None,
        units,
        classes=len(task.inputs["rows"].notes["classes"]),
        blocks=about["block"].to_numpy()[rows],
        group_columns=task.params["group"],
        seed=task.params["seed"],
    )
    (task.folder / "encoder.json").write_text(json.dumps(fitted.encoder), encoding="utf-8")
    for name, scorer in fitted.scorers.items():
        save_file(scorer.arrays(), task.folder / f"{name}.safetensors")
    np.save(task.folder / "held_out.npy", fitted.held_out)
    task.notes.update(methods=fitted.descriptions, chosen=fitted.chosen, folds=fitted.folds)
