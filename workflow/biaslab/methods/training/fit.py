"""One model on its way through one phase of training."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor, nn

from biaslab.methods.training.batch import Batch, Loss
from biaslab.methods.training.checkpoints import Progress, checkpoint_name, fingerprint
from biaslab.methods.training.inference import apply_in_batches
from biaslab.methods.training.optimiser import Stepper
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.sampler import Draw, Sampler
from biaslab.methods.training.schedule import Monitor, Schedule, Tensors
from biaslab.models._sparse import pack_if_sparse
from biaslab.models.classifier import Classifier

_TRIED_ROWS = 64


@dataclass(frozen=True)
class Restart:
    """A new optimiser from that `step` on, at `factor` times the schedule's learning rate."""

    step: int
    factor: float = 1.0


@dataclass(frozen=True)
class Companion:
    """A second network, with an optimiser of its own by that `schedule`.

    After each of the model's steps it takes that many `updates` on its `loss` of the same batch,
    whose features and logits are then constants.
    """

    network: nn.Module
    loss: Loss
    schedule: Schedule
    updates: int = 1


@dataclass(frozen=True)
class Phase:
    """One run of a new optimiser. Its `name` picks its checkpoint and its random draws.

    Phases with the same `batches_of` draw the same batches, whatever their names.

    If `frozen`, the rows hold features and only the head is trained. With `every_set`, the loss
    needs all its sets in each batch. With `per_set`, each gives a whole batch, which passes through
    the featurizer alone. Pooled batches depend on the seed and the `member` alone, so
    methods are compared on the same ones. `state` holds tensors that the loss changes in place.
    `divisor` gives a step's factor that shrinks the l2 term. `redraw` turns a step's rows into
    those of each of its updates, of which there is usually one. If `second_order`, the loss holds a
    gradient.

    Each of `after` gets the count of steps done, and may change the weights and the tensors in
    `memory`. `shown` gives the model that a snapshot observes, if that is not the one in training.
    """

    name: str
    schedule: Schedule
    seed: int
    monitor: Monitor | None = None
    frozen: bool = False
    every_set: bool = False
    per_set: bool = False
    second_order: bool = False
    member: int = 0
    batches_of: str = ""
    state: Tensors = field(default_factory=dict)
    divisor: Callable[[int], float] = lambda step: 1.0
    redraw: Callable[[Draw, int], Sequence[Draw]] | None = None
    restart: Restart | None = None
    companion: Companion | None = None
    after: Sequence[Callable[[int], None]] = ()
    memory: Tensors = field(default_factory=dict)
    shown: Callable[[], Classifier] | None = None

    def l2_at(self, step: int) -> float:
        return self.schedule.l2 / self.divisor(step)

    def restarts_at(self, step: int) -> bool:
        return self.restart is not None and step == self.restart.step

    def rate_factor(self, step: int) -> float:
        return self.restart.factor if self.restart and step >= self.restart.step else 1

    def unobserved(self, snapshots: Collection[int] = ()) -> "Phase":
        """For a model that is only a means: snapshots hold its weights, at these steps only."""
        monitor = replace(self.monitor or Monitor(), snapshots=snapshots, observe=None)
        return replace(self, monitor=monitor)


class Fit:
    """`sets` are the rows that the `loss` compares."""

    def __init__(
        self,
        model: Classifier,
        rows: LabelledRows,
        sets: Sequence[Tensor],
        loss: Loss,
        phase: Phase,
    ) -> None:
        self.model, self.rows, self.loss, self.phase = model, rows, loss, phase
        self.monitor = phase.monitor or Monitor()
        self.trained = model.head if phase.frozen else model
        self.parameters = [each for each in self.trained.parameters() if each.requires_grad]
        if not self.parameters:
            raise ValueError("The model has no parameter that requires a gradient.")
        stream = (phase.seed, phase.batches_of or phase.name, phase.every_set, phase.member)
        drawn = phase.schedule
        if phase.per_set and drawn.batch_size:
            drawn = replace(drawn, batch_size=drawn.batch_size * len(sets))
        self.sampler = Sampler(rows, sets, drawn, self.parameters[0], *stream)
        self._checkpoint = checkpoint_name(phase.name)
        self._kept = snapshot_steps(self.monitor, phase.schedule.steps)
        self._seen: Batch | None = None

    def start(self, optimiser: torch.optim.Optimizer, losses: Tensor) -> None:
        phase, saved = self.phase, self.monitor.checkpoints
        state, identity = phase.state | phase.memory, fingerprint(phase.schedule, phase.seed)
        self.progress = Progress(self.trained, optimiser, state, losses, identity)
        if phase.companion:
            network = phase.companion.network.train()
            own = [each for each in network.parameters() if each.requires_grad]
            self._second = Stepper(own, phase.companion.schedule, list(network.buffers()))
            self.progress.companion = (network, self._second.optimiser)
        if saved is not None and self._checkpoint in saved:
            self.progress.restore(saved[self._checkpoint])
        if phase.schedule.takes_all_rows and not (phase.frozen or phase.schedule.mixed_precision):
            pack_if_sparse(self.model.featurizer, self.sampler(0).x)
        self.model.eval()
        self.trained.train()
        if not self.progress.step:
            self._snapshot_if_due()

    def draws(self, step: int) -> Sequence[Draw]:
        draw, redraw = self.sampler(step), self.phase.redraw
        return redraw(draw, step) if redraw else [draw]

    def features(self, draw: Draw) -> Tensor:
        if self.phase.frozen:
            return draw.x
        through = partial(training_features, self.model, schedule=self.phase.schedule)
        if self.phase.per_set and draw.sampled:
            return torch.cat([through(x) for x in draw.x.split(draw.sizes)])
        return through(draw.x)

    def loss_on(self, batch: Batch) -> Tensor:
        value = self.loss(batch).reshape(())
        if self.phase.companion and self._seen is None:  # SAM asks again, at other weights.
            self._seen = replace(batch, features=batch.features.detach())
            self._seen.logits = batch.logits.detach()
        return value

    def train_companion(self, step: int) -> None:
        companion, batch, self._seen = self.phase.companion, self._seen, None
        if companion and batch:
            for _ in range(companion.updates):
                self._second.step(step, partial(companion.loss, batch), companion.schedule.l2)

    def check_head(self, features: Tensor) -> None:
        logits = apply_in_batches(self.model.head, features[:1].detach())[0]
        require_a_logit_per_class(logits.shape[-1] if logits.ndim else 1, self.rows)

    def reach(self, step: int) -> None:
        monitor, steps, self.progress.step = self.monitor, self.phase.schedule.steps, step
        for follow in self.phase.after:
            with torch.no_grad():
                follow(step)
        self._snapshot_if_due()
        is_due = step == steps or step % monitor.checkpoint_every == 0
        if monitor.checkpoints is not None and is_due:
            monitor.checkpoints[self._checkpoint] = self.progress.save()

    def is_finite(self) -> bool:
        """A number whose square overflows is of no more use than an infinite one."""
        outputs = apply_in_batches(self.trained, self.sampler(0).x[:_TRIED_ROWS])
        tensors = (self.progress.losses, outputs, *self.parameters)
        return all(bool(each.detach().float().square().sum().isfinite()) for each in tensors)

    def _snapshot_if_due(self) -> None:
        if self.progress.step in self._kept:
            model = (self.phase.shown() if self.phase.shown else self.model).eval()
            observe = self.monitor.observe
            with torch.no_grad():
                seen = observe(model) if observe else model.state_dict()
            copies = {name: value.detach().clone() for name, value in seen.items()}
            self.progress.snapshots[self.progress.step] = copies
            self.trained.train()


def training_features(model: Classifier, x: Tensor, schedule: Schedule) -> Tensor:
    if not schedule.mixed_precision:
        return model.featurizer(x)
    like = next(each for each in model.parameters() if each.requires_grad)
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
