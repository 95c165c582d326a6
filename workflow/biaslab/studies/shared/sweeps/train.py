"""Train one method's grid, with all missing seeds and all problems of one setting as a batch."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np

from biaslab.methods.dynamics.trajectory import Descent, Flow, Trajectory
from biaslab.pipeline.files import digest
from biaslab.pipeline.task import Task
from biaslab.studies.shared.sweeps.columns import unpack
from biaslab.studies.shared.sweeps.stored import load, problems_of, save


def train(tasks: list[Task]) -> None:
    first = tasks[0]
    method, cases = first.function("method"), unpack(first.params, "training")
    problems = [problems_of(task.inputs["data"], task.params) for task in tasks]
    names = [_names(task) for task in tasks]
    runs = {
        (index, case): run
        for index, task in enumerate(tasks)
        for case, run in _trained_earlier(task, names[index])
    }
    batches: dict[str, list[tuple[int, int]]] = {}
    for case, training in enumerate(cases):
        if missing := [(task, case) for task in range(len(tasks)) if (task, case) not in runs]:
            batches.setdefault(repr(training), []).extend(missing)
    for batch in batches.values():
        schedule, options = _schedule(first, **cases[batch[0][1]])
        if "seed" in signature(method).parameters:
            options["seed"] = [tasks[task].seed for task, _ in batch]
        found = method([problems[task][case] for task, case in batch], schedule, **options)
        runs.update(zip(batch, found, strict=True))
    for index, task in enumerate(tasks):
        own = [runs[index, case] for case in range(len(cases))]
        stored_as = task.params["stored_as"]
        save([replace(run, weights=run.weights.astype(stored_as)) for run in own], task.folder)
        task.notes["cases"] = names[index]
        outcomes = Counter(run.outcome.replace("_", " ") for run in own)
        task.notes["description"] = ", ".join(f"{n} {name}" for name, n in outcomes.items()) + "."


def _names(task: Task) -> list[str]:
    """For each case, a digest of its settings and of the code that drew its problem."""
    drawn = task.inputs["data"].record["spec"]
    settings = zip(unpack(task.params, "problem"), unpack(task.params, "training"), strict=True)
    source = digest([drawn["calls"], drawn["code"]])
    return [digest([source, each])[:16] for each in settings]


def _trained_earlier(task: Task, names: list[str]) -> Iterator[tuple[int, Trajectory]]:
    missing = dict(enumerate(names))
    for run in task.earlier:
        if found := [case for case, name in missing.items() if name in run.notes["cases"]]:
            stored = dict(zip(run.notes["cases"], load(run.folder), strict=True))
            yield from ((case, stored[missing.pop(case)]) for case in found)


def _schedule(
    task: Task,
    steps: int,
    keep: int = 1,
    keep_from: float = 0.0,
    keep_early: int = 0,
    budget: int | None = None,
    time_per_step: float | None = None,
    rtol: float = 1e-11,
    **options: Any,
) -> tuple[Descent | Flow, dict[str, Any]]:
    """Keep `keep` evenly spaced iterates after the share `keep_from` of the steps.

    Also keep `keep_early` at geometrically growing steps, and one at step `budget`.
    `time_per_step` makes it a flow, kept at the times of those steps.
    """
    even = np.linspace(keep_from, 1, keep + 1)[1:] * steps
    early = np.geomspace(1, steps, keep_early)
    kept = np.r_[even, early, budget or steps].round()
    engine = {"backend": task.params["backend"], "device": task.device}
    if time_per_step is None:
        return Descent(options.pop("learning_rate"), steps, keep=kept, **engine), options
    return Flow(steps * time_per_step, keep=kept * time_per_step, rtol=rtol, **engine), options
