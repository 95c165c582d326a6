"""The settings that each data set of the `features` section has."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from biaslab._settings import (
    Count,
    Distinct,
    NonNegative,
    Nullable,
    Numeric,
    Positive,
    Resources,
    Settings,
    Several,
    Share,
    Sweep,
)
from biaslab.studies.features.registry import GROUP_METHODS, LEARNERS, OBJECTIVES, REFITS
from biaslab.studies.shared.added_methods import added_methods, with_options
from biaslab.studies.shared.backbones.config import BackboneSettings

# They share the section `groups` with its own keys.
ADDED_METHODS = added_methods(
    "biaslab.group_methods", [*GROUP_METHODS, "methods", "steps", "every"]
)
METHOD_FUNCTIONS = GROUP_METHODS | {name: each.function for name, each in ADDED_METHODS.items()}

if TYPE_CHECKING:
    Learner = str
    ObjectiveName = str
    HeadName = str
    GroupMethod = str
else:
    Learner = Literal[tuple(LEARNERS)]
    ObjectiveName = Literal[OBJECTIVES]
    HeadName = Literal[(*OBJECTIVES, *REFITS)]
    GroupMethod = Literal[tuple(METHOD_FUNCTIONS)]

FromZero = Annotated[int, Field(ge=0), Numeric]
# Those of torch.optim, which planning does not import, that take dense gradients of any shape.
Optimiser = Literal[
    "adam", "adamw", "sgd", "rmsprop", "adagrad", "adadelta", "adafactor", "adamax", "nadam",
    "radam", "asgd", "rprop", "lbfgs",
]  # fmt: skip


class Training(Settings):
    learning_rate: Positive
    l2: NonNegative
    batch_size: Nullable[Count]
    sets_per_batch: Nullable[Count]
    optimiser: Optimiser
    optimiser_options: dict[str, int | float | list[float] | bool]
    sam_radius: NonNegative
    warmup: Share
    decay: Literal["constant", "cosine", "step"]
    decay_at: Sweep[Share]
    decay_factor: Positive
    label_noise: Share
    max_gradient_norm: Nullable[Positive]
    mixed_precision: bool


class Erm(Settings):
    steps: Count


class Feat(Settings):
    rounds: Several
    first_steps: Count
    later_steps: Count
    retention: NonNegative
    carry: Literal["sum", "mean"]
    include_right: bool
    stop_below: Nullable[Positive]

    def lengths(self, rounds: int | None = None) -> list[int]:
        return [self.first_steps] + [self.later_steps] * ((rounds or self.rounds) - 1)


class Bonsai(Settings):
    rounds: Annotated[list[Count], Field(min_length=2)]
    steps: Count
    learning_rate: Nullable[Positive]
    l2: Nullable[NonNegative]


class Sweeping(Settings):
    """Training with each objective, at each of its strengths."""

    learners: Distinct[Learner]
    strengths: Sweep[Positive]
    step_sizes: Sweep[Positive]
    steps: Count
    every: Count
    learning_rate: Positive


class Frozen(Sweeping):
    objectives: Distinct[HeadName]
    batch_size: Nullable[Count]


class Unfrozen(Sweeping):
    objectives: Distinct[ObjectiveName]
    anneal_steps: FromZero
    bottleneck: NonNegative


class Dfr(Settings):
    inverse_penalties: Distinct[Positive]
    refits: Count


class ErmLength(Settings):
    steps: Sweep[FromZero]
    objectives: Distinct[HeadName]


class Rounds(Settings):
    rounds: Several
    retentions: Sweep[NonNegative]
    objectives: Distinct[HeadName]


class GroupDro(Settings):
    step_sizes: Sweep[Positive]


class Jtt(Settings):
    first_steps: Sweep[Count]
    repeats: Sweep[Count]


class Afr(Settings):
    gammas: Sweep[NonNegative]
    anchors: Sweep[NonNegative]
    head_steps: Count
    head_learning_rate: Positive


class SelfOptions(Settings):
    ranking: Literal["early", "dropout", "loss"]
    early_share: Share
    dropout: Share
    counts: Sweep[Count]
    head_steps: Count
    head_learning_rates: Sweep[Positive]


class Xrm(GroupDro):
    twin_steps: Count
    twin_learning_rates: Sweep[Positive]


class _OwnGroups(Settings):
    methods: Distinct[GroupMethod]
    steps: Count
    every: Count
    group_dro: GroupDro
    jtt: Jtt
    afr: Afr
    self: SelfOptions
    xrm: Xrm


if TYPE_CHECKING:
    Groups = _OwnGroups
else:
    Groups = with_options(_OwnGroups, ADDED_METHODS)


class Setup(Settings):
    experiments: Distinct[
        Literal["two_bit", "frozen", "unfrozen", "erm_length", "rounds", "groups", "saliency"]
    ]
    dataset: Nullable[str]
    digits: str
    backbone: Nullable[BackboneSettings]
    fine_tune: bool
    augment: bool
    resources: Resources
    width: Count
    depth: FromZero
    training: Training
    checkpoint_every: Nullable[Count]
    erm: Erm
    feat: Feat
    bonsai: Bonsai
    dfr: Dfr
    frozen: Frozen
    unfrozen: Unfrozen
    erm_length: ErmLength
    rounds: Rounds
    groups: Groups
