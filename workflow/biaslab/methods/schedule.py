"""How a Classifier is trained and watched, and what comes back."""

from collections.abc import Callable, Collection, MutableMapping
from dataclasses import dataclass, field
from typing import Literal

from torch import Tensor

from biaslab._numeric import require_choice, require_counts, require_from_zero, require_positive
from biaslab.models.classifier import Classifier

__all__ = ["Monitor", "Schedule", "Trained"]

Tensors = dict[str, Tensor]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """`l2` adds l2·‖θ‖² to the loss, biases included. `momentum` is SGD's.

    Without a `batch_size`, every step takes all rows. With one, it draws rows with replacement,
    equally many from each environment, group or set. Where there are many of those, it takes
    `sets_per_batch` at random, by default as many as get two rows each.

    `mixed_precision` runs the featurizer in bfloat16.
    """

    steps: int
    learning_rate: float = 1e-3
    l2: float = 0.0
    batch_size: int | None = None
    sets_per_batch: int | None = None
    optimiser: Literal["adam", "sgd"] = "adam"
    momentum: float = 0.9
    max_gradient_norm: float | None = None
    mixed_precision: bool = False

    def __post_init__(self) -> None:
        optional = {"batch_size": self.batch_size, "sets_per_batch": self.sets_per_batch}
        require_counts(steps=self.steps, **{k: v for k, v in optional.items() if v is not None})
        require_positive(learning_rate=self.learning_rate)
        require_from_zero(l2=self.l2)
        require_from_zero(below=1, momentum=self.momentum)
        require_choice("optimiser", self.optimiser, ("adam", "sgd"))
        if self.max_gradient_norm is not None:
            require_positive(max_gradient_norm=self.max_gradient_norm)


@dataclass(frozen=True, kw_only=True)
class Monitor:
    """What to keep while training, so that a rule can choose afterwards and a run can resume.

    snapshots: the steps after which to take one, or the number of steps between two, in which
        case the last step has one too.
    observe: what a snapshot holds, given the model in eval mode. By default, its state_dict.
    checkpoints: any mapping, such as one backed by files. It gets each phase's state every
        `checkpoint_every` steps. Call again with the same arguments and mapping to resume.
    progress: called after each step with the phase's name, the steps done and their total.
    """

    snapshots: int | Collection[int] = ()
    observe: Callable[[Classifier], Tensors] | None = None
    checkpoints: MutableMapping[str, Tensors] | None = None
    checkpoint_every: int = 500
    progress: Callable[[str, int, int], None] | None = None

    def __post_init__(self) -> None:
        require_counts(checkpoint_every=self.checkpoint_every)
        if not isinstance(self.snapshots, Collection):
            require_counts(snapshots=self.snapshots)


@dataclass
class Trained:
    """A model in eval mode, its loss before each step, and its snapshots by step.

    settings: the values from a method's grid that gave it.
    facts: numbers that the method measured, such as its count of training errors.
    notes: what a user should know before trusting it.
    selection_rows: the validation rows that may judge it, if the method fitted on the others.
    selection_groups: the validation rows' groups, if the method inferred its own.
    """

    model: Classifier
    losses: Tensor
    snapshots: dict[int, Tensors] = field(default_factory=dict)
    settings: dict[str, float] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    selection_rows: Tensor | None = None
    selection_groups: Tensor | None = None

    @property
    def diverged(self) -> bool:
        return not bool(self.losses.isfinite().all())
