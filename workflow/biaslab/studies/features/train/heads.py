"""Train every objective's heads on each stage of a learner's frozen features."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from biaslab.methods.objectives.head_sweep import HeadSweep, shares_a_matrix, train_heads
from biaslab.methods.objectives.objective import Objective, environments, train_objective
from biaslab.methods.training.inference import apply_in_batches, featurized, take
from biaslab.methods.training.rows import NotApplicable
from biaslab.models._logits import predict
from biaslab.models._storage import model_bytes
from biaslab.models.classifier import Classifier
from biaslab.pipeline.task import Task
from biaslab.studies.features.candidates import CandidateSet
from biaslab.studies.features.train.context import Context

_LOGITS_AT_ONCE = 2**22
# An objective, and the strength that labels it.
_Entry = tuple[Objective, float | None]


def heads(task: Task) -> None:
    """`heads.safetensors` has those that a rule chose, each under `<stage> <candidate>`."""
    context, stages = Context(task), task.inputs["start"].notes["stages"]
    grid, candidates = task.params["objectives"], CandidateSet(task)
    refits = [name for name, *_ in grid if name in ("dfr", "dfr_s")]
    entries = [(Objective(n, s or 1, options=o), s) for n, s, o in grid if n not in refits]
    kept: dict[int, tuple[int, nn.Module, np.ndarray]] = {}
    # If FeAT stopped after round 1, that round is all that it has to offer.
    first = min(task.params["skipped_stages"], len(stages) - 1)
    for index, stage in enumerate(stages[first:], first):
        frozen = _FrozenStage(context, candidates, index, stage["settings"])
        frozen.add(frozen.model, objective="own_head", diverged=stage["diverged"])
        frozen.train(entries)
        frozen.refit(refits)
        for number in candidates.chosen() & frozen.models.keys():
            model = frozen.models[number]()
            kept[number] = index, model.head, frozen.test_logits(model)
    chosen = nn.ModuleDict({f"{kept[n][0]} {n}": kept[n][1] for n in sorted(candidates.chosen())})
    (task.folder / "heads.safetensors").write_bytes(model_bytes(chosen, context.base))
    candidates.save({number: kept[number][2] for number in candidates.chosen(in_detail=True)})
    task.notes["heads"] = len(grid) * (len(stages) - first)
    context.finish()


class _FrozenStage:
    """Each split's features are computed once. `models` can make each candidate, on features."""

    def __init__(
        self, context: Context, candidates: CandidateSet, index: int, labels: Mapping[str, Any]
    ) -> None:
        self._context, self._candidates = context, candidates
        self._name, self._labels, whole = str(index), labels, context.stage(index)
        self.model = Classifier(nn.Identity(), whole.head)
        self.models: dict[int, Callable[[], Classifier]] = {}
        self._rows, self._features = featurized(whole, context.rows), context.inputs
        if not isinstance(whole.featurizer, nn.Identity):
            inputs = self._features.items()
            self._features = {name: apply_in_batches(whole.featurizer, x) for name, x in inputs}

    def add(self, model: Classifier, **settings: Any) -> None:
        logits = torch.cat([apply_in_batches(model, x) for x in self._features.values()])
        predictions = predict(logits)[None].cpu().numpy()
        (number,) = self._candidates.add([{**self._labels, **settings}], predictions)
        self.models[number] = lambda: model

    def test_logits(self, model: Classifier) -> np.ndarray:
        return apply_in_batches(model, self._features["test"]).cpu().numpy()

    def train(self, entries: Sequence[_Entry]) -> None:
        entries = [entry for entry in entries if self._applies(entry[0])]
        if shared := [entry for entry in entries if shares_a_matrix(self.model, entry[0])]:
            self._sweep(shared)
        for objective, strength in (entry for entry in entries if entry not in shared):
            trained = train_objective(self.model, objective=objective, frozen=True, **self._how())
            settings = {"objective": objective.name, "strength": strength}
            for step, weights in trained.snapshots.items():
                (model := copy.deepcopy(trained.model)).load_state_dict(weights)
                self.add(model, **settings, diverged=trained.diverged, step=step)

    def refit(self, names: Sequence[str]) -> None:
        """A rule may choose only a head that was fitted on the rule's own split."""
        context, task = self._context, self._context.task
        for name in names:
            for rule, split in context.validation.items():
                try:
                    trained = task.function("refit")(
                        self.model,
                        context.source.rows(split).with_x(self._features[split]),
                        target="label" if name == "dfr" else "attribute",
                        scale_by=self._rows,
                        seed=task.seed,
                        **task.params["dfr"],
                    )
                except NotApplicable as reason:
                    context.refuse(name, reason)
                    continue
                context.note(trained, name)
                self.add(trained.model, objective=name, fitted_for=rule)

    def _how(self) -> dict[str, Any]:
        context, task = self._context, self._context.task
        monitor = context.monitor(self._name, snapshots=task.params["every"])
        schedule = context.schedule(task.params["steps"])
        return {"rows": self._rows, "schedule": schedule, "seed": task.seed, "monitor": monitor}

    def _sweep(self, entries: Sequence[_Entry]) -> None:
        sweep = train_heads(self.model, objectives=[each for each, _ in entries], **self._how())
        finite = sweep.weights[-1].flatten(1).isfinite().all(1).tolist()
        settings = [
            {**self._labels, "objective": objective.name, "strength": strength}
            | {"diverged": not is_finite, "step": step}
            for (objective, strength), is_finite in zip(entries, finite, strict=True)
            for step in sweep.steps
        ]
        predictions = self._predict_all(sweep).transpose(0, 1).flatten(0, 1).numpy()
        for place, number in enumerate(self._candidates.add(settings, predictions)):
            self.models[number] = partial(sweep.model, *divmod(place, len(sweep.steps)))

    def _applies(self, objective: Objective) -> bool:
        try:
            environments(self._rows, [objective])
        except NotApplicable as reason:
            self._context.refuse(objective.name, reason)
            return False
        return True

    def _predict_all(self, sweep: HeadSweep) -> Tensor:
        """Snapshots × objectives × held-out rows."""
        size = max(1, _LOGITS_AT_ONCE // sweep.biases.numel())
        pieces = [
            predict(sweep.logits(take(x, index, sweep.weights))).to("cpu", torch.int16)
            for x in self._features.values()
            for index in torch.arange(len(x)).split(size)
        ]
        return torch.cat(pieces, -1)
