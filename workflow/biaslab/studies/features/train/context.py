"""What every training run of this study sets up, records and stores."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from biaslab._errors import UserError
from biaslab.methods._sparse_inputs import pack_if_sparse
from biaslab.methods.training.inference import apply_in_batches
from biaslab.methods.training.schedule import Monitor, Schedule, Tensors, Trained
from biaslab.models._logits import predict
from biaslab.models.classifier import Classifier
from biaslab.pipeline.runner.resume import resume_folder
from biaslab.pipeline.task import Task
from biaslab.studies.features.candidates import save_candidates
from biaslab.studies.features.source import Source, held_out_splits, split_sizes, validation_splits
from biaslab.studies.features.train.checkpoints import Checkpoints, RowCounter
from biaslab.studies.shared.curves import loss_curve

_CURVE_POINTS = 10
_SECONDS_BETWEEN_REPORTS = 20

# The first optimiser loads seconds of torch, which would count as the first method's cost.
torch.optim.SGD([torch.zeros(1)]).step()


class Context:
    """`rows` are the training rows, and `inputs` has those of each held-out split."""

    def __init__(self, task: Task, source: Source | None = None) -> None:
        self.task = task
        self.source: Source = source or task.function("source")(task)
        splits = split_sizes(task)
        self.validation, self.held_out = validation_splits(splits), held_out_splits(splits)
        self.rows = self.source.rows("train")
        self.inputs = {split: self.source.inputs(split) for split in self.held_out}
        self._counter, self._reported = RowCounter(), time.monotonic()
        self._settings: list[dict[str, Any]] = []
        self._predictions: list[np.ndarray] = []
        self._curves: list[dict[str, Any]] = []
        self._notes: list[str] = []
        self._refusals: dict[str, str] = {}

    def model(self, seed: int | None = None) -> Classifier:
        model = self.source.model(self.task.seed if seed is None else seed)
        model.featurizer.register_forward_hook(self._counter.hook)
        for x in (self.rows.x, *self.inputs.values()):
            pack_if_sparse(model, x)
        return model

    def stage(self, index: int) -> Classifier:
        """A stage of the feature learner that this run starts from."""
        model = self.model()
        model.load_state_dict(load_file(self.task.inputs["start"].folder / f"{index}.safetensors"))
        return model.eval()

    def schedule(self, steps: int, **changes: Any) -> Schedule:
        options = {**self.task.params["training"], **changes}
        mixed = options.pop("mixed_precision") and self.task.device == "cuda"
        try:
            return Schedule(steps=steps, mixed_precision=mixed, **options)
        except ValueError as error:
            raise UserError(f"features.training: {error}") from None

    def monitor(self, part: str = "", **options: Any) -> Monitor:
        """`part` tells apart calls of one run whose phases have the same names."""
        if every := self.task.params["checkpoint_every"]:
            checkpoints = Checkpoints(resume_folder(self.task), part, self._counter)
            options |= {"checkpoints": checkpoints, "checkpoint_every": every}
        return Monitor(progress=self._report, **options)

    def predict(self, model: nn.Module) -> Tensor:
        """Class numbers for all held-out splits in a row."""
        inputs = self.inputs.values()
        return torch.cat([predict(apply_in_batches(model, x)) for x in inputs]).to(torch.int16)

    def observe(self, model: Classifier) -> Tensors:
        return {"predictions": self.predict(model)}

    def add(self, settings: Mapping[str, Any], predictions: Tensor) -> None:
        self._settings.append(dict(settings))
        self._predictions.append(predictions.cpu().numpy())

    def add_snapshots(self, trained: Trained, name: str, **settings: Any) -> None:
        """A candidate per snapshot that `observe` took. The last step's weights are kept."""
        settings |= {**trained.settings, "diverged": trained.diverged}
        snapshots = trained.snapshots or {len(trained.losses): self.observe(trained.model)}
        for step, snapshot in snapshots.items():
            self.add(settings | {"step": step}, snapshot["predictions"])
        self.keep(trained, name)

    def keep(self, trained: Trained, name: str) -> None:
        """Store its weights, its loss curve and its notes."""
        self.save(trained.model.state_dict(), name)
        self._notes += trained.notes
        self._curves += loss_curve(f"train_loss/{name}", trained.losses, _CURVE_POINTS)

    def save(self, tensors: Tensors, name: str) -> None:
        copies = {key: value.to("cpu", copy=True).contiguous() for key, value in tensors.items()}
        save_file(copies, self.task.folder / f"{name}.safetensors")

    def refuse(self, name: str, reason: Exception) -> None:
        self._refusals[name] = str(reason)

    def finish(self) -> None:
        task, notes = self.task, list(dict.fromkeys(self._notes))
        save_candidates(task, self._settings, self._predictions)
        if self._curves:
            task.save_table("curves", self._curves)
        task.notes.update(
            warnings=notes,
            refusals=self._refusals,
            description=" ".join([*notes, *self._refusals.values()]),
            epochs=self._counter.rows / len(self.rows),
        )

    def _report(self, phase: str, step: int, steps: int) -> None:
        if time.monotonic() > self._reported + _SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            print(f"  {phase}: step {step:,} of {steps:,}", flush=True)
