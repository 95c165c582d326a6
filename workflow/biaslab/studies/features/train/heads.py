"""Train every objective's heads on each stage of a learner's frozen features."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from biaslab.methods.objectives.head_sweep import HeadSweep, train_heads
from biaslab.methods.objectives.objective import Objective, environments
from biaslab.methods.training.inference import apply_in_batches, take
from biaslab.methods.training.loop import featurized
from biaslab.methods.training.rows import LabelledRows, NotApplicable
from biaslab.models._logits import predict
from biaslab.models.classifier import Classifier
from biaslab.pipeline.task import Task
from biaslab.studies.features.train.context import Context

_LOGITS_AT_ONCE = 2**22


def heads(task: Task) -> None:
    context, stages = Context(task), task.inputs["start"].notes["stages"]
    grid = task.params["objectives"]
    # If FeAT stopped after round 1, that round is all that it has to offer.
    first = min(task.params["skipped_stages"], len(stages) - 1)
    for index, stage in enumerate(stages[first:], first):
        frozen = _Frozen(context, context.stage(index), str(index), stage["settings"])
        frozen.own_head(stage["diverged"])
        frozen.sweep([each for each in grid if not each[0].startswith("dfr")])
        frozen.refit([name for name, _ in grid if name.startswith("dfr")])
    task.notes["heads"] = len(grid) * (len(stages) - first)
    context.finish()


class _Frozen:
    """One stage, with each split's features computed once."""

    def __init__(
        self, context: Context, model: Classifier, name: str, labels: Mapping[str, Any]
    ) -> None:
        self._context, self._name, self._labels = context, name, labels
        self._model = Classifier(nn.Identity(), model.head)
        self._rows = featurized(model, context.rows)
        self._features = context.inputs
        if not isinstance(model.featurizer, nn.Identity):
            inputs = self._features.items()
            self._features = {name: apply_in_batches(model.featurizer, x) for name, x in inputs}

    def own_head(self, diverged: bool) -> None:
        self._add(self._model, objective="own_head", diverged=diverged)

    def sweep(self, grid: Sequence[tuple[str, float | None]]) -> None:
        context, params = self._context, self._context.task.params
        grid = [each for each in grid if self._applies(Objective(each[0]))]
        if not grid:
            return
        sweep = train_heads(
            self._model,
            self._rows,
            context.schedule(params["steps"]),
            [Objective(name, strength or 1) for name, strength in grid],
            seed=context.task.seed,
            monitor=context.monitor(self._name, snapshots=params["every"]),
        )
        context.save({"weights": sweep.weights, "biases": sweep.biases}, f"heads_{self._name}")
        predictions = self._predict_all(sweep)
        finite = sweep.weights[-1].flatten(1).isfinite().all(1).tolist()
        for index, (name, strength) in enumerate(grid):
            settings = {"objective": name, "strength": strength, "diverged": not finite[index]}
            for step, predicted in zip(sweep.steps, predictions[:, index], strict=True):
                context.add({**self._labels, **settings, "step": step}, predicted)

    def refit(self, names: Sequence[str]) -> None:
        """A rule may choose only a head that was fitted on the rule's own split."""
        context, task = self._context, self._context.task
        for name in names:
            for rule, split in context.validation.items():
                held_out: LabelledRows = context.source.rows(split).with_x(self._features[split])
                try:
                    trained = task.function("refit")(
                        self._model,
                        held_out,
                        target="label" if name == "dfr" else "attribute",
                        scale_by=self._rows,
                        seed=task.seed,
                        **task.params["dfr"],
                    )
                except NotApplicable as reason:
                    context.refuse(name, reason)
                    continue
                context.keep(trained, f"{name}_{self._name}_{split}")
                self._add(trained.model, objective=name, fitted_for=rule)

    def _applies(self, objective: Objective) -> bool:
        try:
            environments(self._rows, [objective])
        except NotApplicable as reason:
            self._context.refuse(objective.name, reason)
            return False
        return True

    def _add(self, model: Classifier, **settings: Any) -> None:
        logits = [apply_in_batches(model, x) for x in self._features.values()]
        self._context.add({**self._labels, **settings}, predict(torch.cat(logits)))

    def _predict_all(self, sweep: HeadSweep) -> Tensor:
        """Snapshots × objectives × held-out rows."""
        size = max(1, _LOGITS_AT_ONCE // sweep.biases.numel())
        pieces = [
            predict(sweep.logits(take(x, index, sweep.weights))).to("cpu", torch.int16)
            for x in self._features.values()
            for index in torch.arange(len(x)).split(size)
        ]
        return torch.cat(pieces, -1)
