"""Many linear heads on frozen features, trained as one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

import torch
from torch import Tensor, nn

from biaslab.methods._descent import (
    Phase,
    descend,
    featurized,
    require_a_logit_per_class,
    snapshot_steps,
)
from biaslab.methods._head_adam import adam_steps
from biaslab.methods._head_gradients import Design
from biaslab.methods._losses import row_losses
from biaslab.methods._penalties import Batch
from biaslab.methods._sampler import Draw
from biaslab.methods.inference import take
from biaslab.methods.objectives import Losses, Objective, environments
from biaslab.methods.rows import LabelledRows, NotApplicable
from biaslab.methods.schedule import Monitor, Schedule, Tensors
from biaslab.models._heads import linear_from
from biaslab.models.classifier import Classifier

# Runs of objectives that differ only in their strength.
_Kinds = list[list[Objective]]


@dataclass(frozen=True)
class HeadSweep:
    """`weights` is snapshots × objectives × c × d, and `biases` snapshots × objectives × c.

    `steps` has each snapshot's step.
    """

    featurizer: nn.Module
    objectives: Sequence[Objective]
    steps: list[int]
    weights: Tensor
    biases: Tensor

    def logits(self, features: Tensor) -> Tensor:
        """Snapshots × objectives × n × c."""
        return (self.weights @ features.T + self.biases[..., None]).mT

    def model(self, objective: int, snapshot: int = -1) -> Classifier:
        head = linear_from(self.weights[snapshot, objective], self.biases[snapshot, objective])
        return Classifier(self.featurizer, head).eval()


class _Heads(nn.Module):
    def __init__(self, start: nn.Linear, count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(start.weight.detach().repeat(count, 1, 1))
        bias = start.weight.new_zeros(len(start.weight)) if start.bias is None else start.bias
        self.bias = nn.Parameter(bias.detach().repeat(count, 1), start.bias is not None)

    def by_head(self, features: Tensor) -> Tensor:
        """Heads × c × n. With rows last, even a single logit fills the vector registers."""
        logits = torch.addmm(self.bias.view(-1, 1), self.weight.flatten(0, 1), features.T)
        return logits.view(*self.bias.shape, -1)

    def forward(self, features: Tensor) -> Tensor:
        return self.by_head(features).permute(2, 0, 1)


def train_heads(
    model: Classifier,
    rows: LabelledRows,
    schedule: Schedule,
    objectives: Sequence[Objective],
    *,
    seed: int = 0,
    monitor: Monitor | None = None,
) -> HeadSweep:
    """One head per objective, each from `model`'s own linear head. Features are computed once.

    Adam and SGD act on each number alone, so on a full batch a head ends where
    `train_objective(frozen=True)` would take it. The last step is always a snapshot.
    """
    if type(model.head) is not nn.Linear:
        raise NotApplicable("Only linear heads share a matrix. Use train_objective(frozen=True).")
    if schedule.max_gradient_norm or not objectives:
        raise ValueError("A sweep needs objectives, and no max_gradient_norm, which couples them.")
    sets, watch = environments(rows, objectives), monitor or Monitor()
    kinds = [list(same) for _, same in groupby(objectives, lambda each: replace(each, strength=0))]
    like = model.head.weight
    is_plain = (schedule.batch_size, schedule.optimiser, watch.checkpoints) == (None, "adam", None)
    in_numpy = like.device.type == "cpu" and like.dtype in (torch.float32, torch.float64)
    train = _in_closed_form if is_plain and in_numpy and len(like) == 1 else _by_autograd
    phase = Phase("heads", schedule, seed, watch, frozen=True)
    kept = train(model.head, featurized(model, rows), sets, kinds, phase)
    weights, biases = (torch.stack([s[name] for s in kept.values()]) for name in ("weight", "bias"))
    return HeadSweep(model.featurizer, objectives, list(kept), weights, biases)


def _by_autograd(
    start: nn.Linear, rows: LabelledRows, sets: list[Tensor], kinds: _Kinds, phase: Phase
) -> dict[int, Tensors]:
    schedule, counts = phase.schedule, [len(kind) for kind in kinds]
    heads = _Heads(start, sum(counts))
    parts = [Losses(kind, len(sets), heads.weight) for kind in kinds]

    @cache
    def decay(divisors: tuple[float, ...]) -> Tensor:
        return heads.weight.new_tensor([schedule.l2 / divisor for divisor in divisors])

    def loss(draw: Draw, features: Tensor, step: int) -> Tensor:
        logits = heads.by_head(features)
        risks = row_losses(logits.mT, draw.y) @ draw.means
        values = []
        for part, own, risk in zip(parts, logits.split(counts), risks.split(counts), strict=True):
            # No bottleneck: on frozen features IB-IRM's variance is a constant, and moves no head.
            batch = Batch(draw, features, own.mT, risk, has_bias=heads.bias.requires_grad)
            values.append(part(batch, step))
        norms = heads.weight.square().sum((1, 2)) + heads.bias.square().sum(1)
        weights = decay(tuple(divisor for part in parts for divisor in part.divisors(step)))
        return (torch.cat(values) + weights * norms).sum()

    own = replace(
        phase,
        schedule=replace(schedule, l2=0),
        monitor=replace(phase.monitor or Monitor(), observe=lambda _: heads.state_dict()),
        state={f"group weights {index}": part.log_weights for index, part in enumerate(parts)},
    )
    trained = descend(Classifier(nn.Identity(), heads), rows, sets, loss, own)
    return trained.snapshots | {schedule.steps: heads.state_dict()}


def _in_closed_form(
    start: nn.Linear, rows: LabelledRows, sets: list[Tensor], kinds: _Kinds, phase: Phase
) -> dict[int, Tensors]:
    require_a_logit_per_class(1, rows)
    steps, monitor, order = phase.schedule.steps, phase.monitor or Monitor(), torch.cat(sets)
    features, y = take(rows.x, order, start.weight).detach().numpy(), rows.y[order].numpy()
    design = Design(features, y, [len(each) for each in sets], start.bias is not None)
    heads, wanted = _Heads(start, sum(map(len, kinds))), {*snapshot_steps(monitor, steps), steps}
    kept = {0: dict(heads.state_dict())} if 0 in wanted else {}
    first = torch.cat([heads.weight[0, 0], heads.bias[0]]).detach().numpy()
    for step, weights in enumerate(adam_steps(design, first, kinds, phase.schedule), 1):
        if step in wanted:
            both = torch.from_numpy(weights)
            kept[step] = {"weight": both[:, None, :-1], "bias": both[:, -1:]}
        if monitor.progress:
            monitor.progress(phase.name, step, steps)
    return kept
