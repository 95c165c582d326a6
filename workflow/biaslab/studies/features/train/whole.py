"""Train featurizer and head together."""

from torch import Tensor

from biaslab.methods.objectives.objective import Objective, train_objective
from biaslab.methods.training.rows import NotApplicable
from biaslab.pipeline.task import Task
from biaslab.studies.features.source import Source
from biaslab.studies.features.train.context import Context


def unfrozen(task: Task) -> None:
    """Each objective in turn, from the learner's last stage."""
    context, params = Context(task), task.params
    start = context.stage(len(task.inputs["start"].notes["stages"]) - 1)
    schedule = context.schedule(params["steps"])
    monitor = context.monitor(snapshots=params["every"], observe=context.observe)
    for name, strength in params["objectives"]:
        objective = Objective(name, strength or 1, params["anneal_steps"], params["bottleneck"])
        try:
            trained = train_objective(
                start, context.rows, schedule, objective, seed=task.seed, monitor=monitor
            )
        except NotApplicable as reason:
            context.refuse(name, reason)
            continue
        label = name if strength is None else f"{name}_{strength:g}".replace("+", "")
        context.add_snapshots(trained, label, objective=name, strength=strength)
    task.notes["heads"] = len(params["objectives"])
    context.finish()


def colour_blind(task: Task) -> None:
    """ERM on grey digits: what this network and this many rows allow at best."""
    context = Context(task, _in_grey(task.function("source")(task)))
    model = context.model()
    monitor = context.monitor(snapshots=task.params["every"], observe=context.observe)
    schedule = context.schedule(task.params["steps"])
    trained = train_objective(model, context.rows, schedule, seed=task.seed, monitor=monitor)
    context.add_snapshots(trained, "model", objective="own_head")
    context.finish()


def _in_grey(source: Source) -> Source:
    def inputs(split: str) -> Tensor:
        red, green = source.inputs(split).chunk(2, 1)
        return ((red + green) / 2).repeat(1, 2)

    return Source(lambda split: source.rows(split).with_x(inputs(split)), inputs, source.model)
