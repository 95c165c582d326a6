"""ERM and the OOD objectives, on a whole model or on its head."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from biaslab._numeric import require_choice, require_from_zero
from biaslab.methods.objectives.penalties import PENALTIES, Batch
from biaslab.methods.training.loop import Phase, copy_to_train, descend, featurized
from biaslab.methods.training.losses import row_losses
from biaslab.methods.training.rows import LabelledRows, NotApplicable
from biaslab.methods.training.sampler import Draw, Sampler
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.methods.training.sets import by_value, everything
from biaslab.models.classifier import Classifier

__all__ = ["Objective", "ood_penalty", "train_objective"]


@dataclass(frozen=True)
class Objective:
    """A loss on the environments' risks R_e.

    erm: the mean loss of all rows.
    irmv1, vrex, irmx, ib_irm, clove, iga, fishr: Σ_e R_e + l2‖θ‖² + λ·penalty, all divided by λ
        if that exceeds 1. λ is 1 for the first `anneal_steps`, and `strength` after them.
        `bottleneck` weighs the features' variance within IB-IRM's penalty.
    group_dro: Σ_e q_e R_e, where each step multiplies q_e by exp(`strength`·R_e) and normalises.
    """

    name: str = "erm"
    strength: float = 1.0
    anneal_steps: int = 0
    bottleneck: float = 1e-3

    def __post_init__(self) -> None:
        require_choice("name", self.name, ("erm", *PENALTIES, "group_dro"))
        numbers = {"anneal_steps": self.anneal_steps, "bottleneck": self.bottleneck}
        require_from_zero(strength=self.strength, **numbers)


def train_objective(
    model: Classifier,
    rows: LabelledRows,
    schedule: Schedule,
    objective: Objective | None = None,
    *,
    frozen: bool = False,
    seed: int = 0,
    monitor: Monitor | None = None,
) -> Trained:
    """Train a copy of `model` on its device, by default with ERM.

    If `frozen`, features are computed once and only the head is trained. For several linear
    heads, `train_heads` is quicker.
    """
    objective = objective or Objective()
    model = copy_to_train(model, frozen)
    sets = environments(rows, [objective])
    parameters = [p for p in (model.head if frozen else model).parameters() if p.requires_grad]
    losses = Losses([objective], len(sets), next(model.head.parameters()))

    def loss(draw: Draw, features: Tensor, step: int) -> Tensor:
        return losses(_batch(model, parameters, draw, features, objective), step)[0]

    phase = Phase(
        f"{objective.name} {objective.strength:g}" if objective.name != "erm" else "erm",
        schedule,
        seed,
        monitor,
        frozen=frozen,
        state={"group weights": losses.log_weights},
        divisor=lambda step: losses.divisors(step)[0],
    )
    return descend(model, featurized(model, rows) if frozen else rows, sets, loss, phase)


def ood_penalty(objective: Objective | str, model: Classifier, rows: LabelledRows) -> Tensor:
    """An objective's penalty on all rows, without its strength. It can be differentiated."""
    objective = Objective(objective) if isinstance(objective, str) else objective
    require_choice("A penalty's name", objective.name, PENALTIES)
    like, sets = next(model.head.parameters()), environments(rows, [objective])
    draw = Sampler(rows, sets, Schedule(steps=1), like, 0, "")(0)
    parameters = [each for each in model.parameters() if each.requires_grad]
    batch = _batch(model, parameters, draw, model.featurizer(draw.x), objective)
    return PENALTIES[objective.name](batch)[0]


def environments(rows: LabelledRows, objectives: Sequence[Objective]) -> list[Tensor]:
    name = next((each.name for each in objectives if each.name != "erm"), None)
    if name is None:
        return [everything(rows)]
    sets = [] if rows.environment is None else by_value(rows.environment)
    if len(sets) < 2:
        raise NotApplicable(
            f"{name} compares environments, and the training rows have {len(sets) or 'none'}. "
            "Give each row an environment, with at least two different ones."
        )
    return sets


class Losses:
    """The loss of each of several heads, whose objectives differ only in their strength."""

    def __init__(self, objectives: Sequence[Objective], sets: int, like: Tensor) -> None:
        self.objectives, self._first = objectives, objectives[0]
        self._strengths = like.new_tensor([each.strength for each in objectives])
        self.log_weights = like.new_zeros(len(objectives), sets)

    def divisors(self, step: int) -> list[float]:
        penalised = self._first.name in PENALTIES and step >= self._first.anneal_steps
        return [max(each.strength, 1) if penalised else 1 for each in self.objectives]

    def __call__(self, batch: Batch, step: int) -> Tensor:
        name, risks = self._first.name, batch.risks
        if name == "erm":
            return risks @ batch.draw.shares
        if name == "group_dro":
            gains = self._strengths[:, None] * risks.detach()
            self.log_weights.index_add_(1, batch.draw.sets, gains)
            self.log_weights.copy_(self.log_weights.log_softmax(1))
            return (self.log_weights[:, batch.draw.sets].exp() * risks).sum(-1)
        if len(batch.draw.sizes) < 2:
            raise ValueError(f"{name} compares environments, so sets_per_batch must be at least 2.")
        if step < self._first.anneal_steps:
            return risks.sum(-1) + PENALTIES[name](batch)
        total = risks.sum(-1) + self._strengths * PENALTIES[name](batch)
        return total / self._strengths.clamp(min=1)


def _batch(
    model: Classifier, trained: Sequence[Tensor], draw: Draw, features: Tensor, objective: Objective
) -> Batch:
    logits = model.logits(features)[None]
    risks = row_losses(logits, draw.y) @ draw.means
    has_bias = getattr(model.head, "bias", None) is not None
    return Batch(draw, features, logits, risks, model, trained, has_bias, objective.bottleneck)
