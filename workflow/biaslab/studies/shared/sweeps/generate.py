"""Draw an experiment's problems for one seed."""

from biaslab.pipeline.task import Task
from biaslab.studies.shared.sweeps.columns import unpack
from biaslab.studies.shared.sweeps.stored import save


def generate(task: Task) -> None:
    draw = task.function("problem")
    save([draw(**each, seed=task.seed) for each in unpack(task.params, "problem")], task.folder)
    task.notes["description"] = task.params["description"]
