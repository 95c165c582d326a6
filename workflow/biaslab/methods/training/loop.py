"""The training loop of every method that takes a Classifier."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor, nn

from biaslab._progress import report_progress
from biaslab._seeding import derive_seed
from biaslab.methods._sparse_inputs import pack_if_sparse
from biaslab.methods.training.checkpoints import Progress
from biaslab.methods.training.inference import apply_in_batches
from biaslab.methods.training.losses import row_losses
from biaslab.methods.training.optimiser import Stepper
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.sampler import Draw, Sampler
from biaslab.methods.training.schedule import Monitor, Schedule, Tensors, Trained
from biaslab.methods.training.sets import everything
from biaslab.models.classifier import Classifier

# From the draw, its features and the step.
Loss = Callable[[Draw, Tensor, int], Tensor]


@dataclass(frozen=True)
class Phase:
    """One run of a new optimiser. Its `name` picks its random draws and its checkpoint.

    If `frozen`, the rows hold features and only the head is trained. `state` holds tensors that
    the loss changes in place. `divisor` gives a step's factor that shrinks the l2 term. With
    `every_set`, the loss needs all its sets in each batch.
    """

    name: str
    schedule: Schedule
    seed: int
    monitor: Monitor | None = None
    frozen: bool = False
    every_set: bool = False
    state: Tensors = field(default_factory=dict)
    divisor: Callable[[int], float] = lambda step: 1.0

    def unobserved(self, snapshots: Collection[int] = ()) -> "Phase":
        """For a model that is only a means: snapshots hold its weights, at these steps only."""
        monitor = replace(self.monitor or Monitor(), snapshots=snapshots, observe=None)
        return replace(self, monitor=monitor)


def descend(
    model: Classifier, rows: LabelledRows, sets: Sequence[Tensor], loss: Loss, phase: Phase
) -> Trained:
    """Train `model` in place."""
    schedule, monitor = phase.schedule, phase.monitor or Monitor()
    trained = model.head if phase.frozen else model
    parameters = [each for each in trained.parameters() if each.requires_grad]
    if not parameters:
        raise ValueError("The model has no parameter that requires a gradient.")
    like = parameters[0]
    stepper = Stepper(parameters, schedule, [*trained.buffers(), *phase.state.values()])
    progress = Progress(trained, stepper.optimiser, phase.state, like.new_zeros(schedule.steps))
    if monitor.checkpoints is not None and phase.name in monitor.checkpoints:
        progress.restore(monitor.checkpoints[phase.name])
    sampler = Sampler(rows, sets, schedule, like, phase.seed, phase.name, phase.every_set)
    if schedule.takes_all_rows and not (phase.frozen or schedule.mixed_precision):
        pack_if_sparse(model.featurizer, sampler(0).x)
    kept = snapshot_steps(monitor, schedule.steps)
    model.eval()
    if 0 in kept and not progress.step:
        progress.snapshots[0] = _snapshot(model, monitor)
    trained.train()
    with _own_random_state(like.device) as reseed:

        def evaluate(draw: Draw, step: int) -> Tensor:
            reseed(derive_seed(phase.seed, f"{phase.name} dropout {step}"))
            features = draw.x if phase.frozen else _features(model, draw.x, schedule, like)
            if step == 0:
                logits = apply_in_batches(model.head, features[:1].detach())[0]
                require_a_logit_per_class(logits.shape[-1] if logits.ndim else 1, rows)
            return loss(draw, features, step)

        for step in range(progress.step, schedule.steps):
            l2 = schedule.l2 / phase.divisor(step)
            value = stepper.step(step, partial(evaluate, sampler(step), step), l2)
            progress.losses[step], progress.step = value, step + 1
            if progress.step in kept:
                progress.snapshots[progress.step] = _snapshot(model.eval(), monitor)
                trained.train()
            _save_if_due(monitor, phase.name, progress)
            report_step(phase, progress.step, value)
    return Trained(model.eval(), progress.losses, progress.snapshots)


def fit_means(
    model: Classifier, rows: LabelledRows, phase: Phase, sets: Sequence[Tensor] | None = None
) -> Trained:
    """Train a copy on the mean of the sets' mean losses. With no sets, that is ERM."""
    model = copy_to_train(model, phase.frozen)

    def loss(draw: Draw, features: Tensor, step: int) -> Tensor:
        return (row_losses(model.logits(features), draw.y) @ draw.means).mean()

    return descend(model, rows, sets or [everything(rows)], loss, phase)


def copy_to_train(model: Classifier, frozen: bool) -> Classifier:
    """A frozen featurizer is shared, as it may be large and does not change."""
    if not isinstance(model, Classifier):
        raise TypeError("model must be a Classifier. Build one as Classifier(featurizer, head).")
    featurizer = model.featurizer if frozen else copy.deepcopy(model.featurizer)
    return Classifier(featurizer, copy.deepcopy(model.head))


def featurized(model: Classifier, rows: LabelledRows) -> LabelledRows:
    """Features computed once. Rows that are features already stay where they are, as on disk."""
    if isinstance(model.featurizer, nn.Identity):
        return rows
    return rows.with_x(apply_in_batches(model.featurizer, rows.x))


def _features(model: Classifier, x: Tensor, schedule: Schedule, like: Tensor) -> Tensor:
    if not schedule.mixed_precision:
        return model.featurizer(x)
    with torch.autocast(like.device.type, torch.bfloat16):
        return model.featurizer(x).to(like.dtype)


def require_a_logit_per_class(logits: int, rows: LabelledRows) -> None:
    """On a GPU, a label that is out of range would end in an assertion that names nothing."""
    classes, largest = max(2, logits), int(rows.y.max())
    if largest >= classes:
        raise ValueError(f"y goes up to {largest}, but the head tells {classes} classes apart.")


def snapshot_steps(monitor: Monitor, steps: int) -> set[int]:
    every = monitor.snapshots
    return set(every) if isinstance(every, Collection) else {*range(every, steps, every), steps}


@torch.no_grad()
def _snapshot(model: Classifier, monitor: Monitor) -> Tensors:
    seen = monitor.observe(model) if monitor.observe else model.state_dict()
    return {name: value.detach().clone() for name, value in seen.items()}


def _save_if_due(monitor: Monitor, name: str, progress: Progress) -> None:
    step, steps = progress.step, len(progress.losses)
    if monitor.checkpoints is not None and (step == steps or step % monitor.checkpoint_every == 0):
        monitor.checkpoints[name] = progress.save()


def report_step(phase: Phase, step: int, loss: Tensor | float) -> None:
    # A phase's name may hold a number such as 1e+06, and a curve's may not.
    report_progress(f"train_loss/{phase.name.replace('+', '')}", step, loss)
    if phase.monitor and phase.monitor.progress:
        phase.monitor.progress(phase.name, step, phase.schedule.steps)


@contextmanager
def _own_random_state(device: torch.device) -> Iterator[Callable[[int], None]]:
    """Dropout draws from torch's global generators, which the caller gets back as they were."""
    cards = [device.index] if device.type == "cuda" else []

    def reseed(seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        for card in cards:
            torch.cuda.default_generators[card].manual_seed(seed)

    with torch.random.fork_rng(devices=cards):
        yield reseed
