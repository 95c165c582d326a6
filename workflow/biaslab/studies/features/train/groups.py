"""Train one group method over its grid."""

import numpy as np

from biaslab.methods.training.rows import NotApplicable
from biaslab.methods.training.schedule import Trained
from biaslab.pipeline.task import Task
from biaslab.studies.features.train.context import Context


def group_method(task: Task) -> None:
    context, method, params = Context(task), task.function("method"), task.params
    candidates: list[Trained] = []
    try:
        candidates = method(
            context.model(),
            context.rows,
            context.source.rows(context.held_out[0]),
            context.schedule(params["steps"]),
            seed=task.seed,
            monitor=context.monitor(snapshots=params["every"], observe=context.observe),
            **params["options"],
        )
    except NotApplicable as reason:
        context.refuse("method", reason)
    for index, trained in enumerate(candidates):
        context.add_snapshots(trained, str(index))
    for trained in candidates[:1]:
        judges = {"rows": trained.selection_rows, "groups": trained.selection_groups}
        given = {name: each.numpy() for name, each in judges.items() if each is not None}
        np.savez_compressed(task.folder / "selection.npz", allow_pickle=False, **given)
        task.metrics.update(trained.facts)
    task.notes["group_labels"] = getattr(method, "group_labels", "none")
    context.finish()
    task.metrics["epochs"] = task.notes["epochs"]
