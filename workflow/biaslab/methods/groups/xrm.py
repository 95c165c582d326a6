"""XRM (Pezeshki et al., 2024): twins that push each other towards the shortcut reveal groups."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from biaslab.methods.groups.balancing import train_group_dro
from biaslab.methods.training.batch import Batch
from biaslab.methods.training.fit import Phase
from biaslab.methods.training.group_labels import needs_group_labels
from biaslab.methods.training.inference import apply_in_batches
from biaslab.methods.training.loop import descend
from biaslab.methods.training.losses import row_losses
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.methods.training.sets import check_errors
from biaslab.models._logits import log_probabilities, predict
from biaslab.models._random import generator
from biaslab.models._upload import upload
from biaslab.models.classifier import Classifier

__all__ = ["train_xrm"]


class _Twins(nn.Module):
    """Two copies whose last linear layer is zero and has no bias. Logits are n × 2 × c."""

    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.twins = nn.ModuleList(copy.deepcopy(model) for _ in range(2))
        for twin in self.twins:
            layers = [m for m in twin.get_submodule("head").modules() if isinstance(m, nn.Linear)]
            for layer in layers[-1:]:
                nn.init.zeros_(layer.weight)
                layer.register_parameter("bias", None)

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([twin(x) for twin in self.twins], 1)


@needs_group_labels("none")
def train_xrm(
    model: Classifier,
    rows: LabelledRows,
    validation: LabelledRows | None,
    schedule: Schedule,
    *,
    twin_steps: int | None = None,
    twin_learning_rates: Sequence[float] | None = None,
    step_sizes: Sequence[float] = (0.1,),
    seed: int = 0,
    monitor: Monitor | None = None,
) -> list[Trained]:
    """Infer an attribute, and run GroupDRO on it. The candidates carry `selection_groups`.

    Each row trains one of two twins. Its label is replaced by the other twin's prediction, the
    more likely the surer that is. The attribute is whether either twin then misses the original
    label. The twins follow the schedule, unless given `twin_steps` or `twin_learning_rates`, of
    which the one that flips most labels is taken. Each of GroupDRO's `step_sizes` is a candidate.
    """

    def attempt(rate: float) -> tuple[float, Classifier]:
        own = replace(schedule, steps=twin_steps or schedule.steps, learning_rate=rate)
        return _train_twins(model, rows, Phase(f"twins {rate:g}", own, seed, monitor).unobserved())

    attempts = map(attempt, twin_learning_rates or [schedule.learning_rate])
    flipped, twins = max(attempts, key=lambda found: found[0])

    def missed(these: LabelledRows) -> Tensor:
        answers = predict(apply_in_batches(twins.featurizer, these.x)).cpu()
        return (answers != these.y[:, None]).any(1)

    attribute = missed(rows)
    notes = check_errors(attribute, "XRM's pair of twins")
    inferred = replace(rows, attribute=attribute)
    groups = None if validation is None else 2 * validation.y + missed(validation)
    facts = {"flipped_share": flipped, "missed_share": float(attribute.double().mean())}
    return [
        replace(trained, facts=facts, notes=notes, selection_groups=groups)
        for trained in train_group_dro(
            model, inferred, None, schedule, step_sizes=step_sizes, seed=seed, monitor=monitor
        )
    ]


def _train_twins(model: Classifier, rows: LabelledRows, phase: Phase) -> tuple[float, Classifier]:
    """The share of labels that end up flipped, and the twins as a featurizer."""
    device = next(model.head.parameters()).device
    twins, labels = Classifier(_Twins(model), nn.Identity()), rows.y.to(device, copy=True)
    coins = torch.rand(len(rows), generator=generator(phase.seed, "twins")) < 0.5
    first_owns = coins[:, None].to(device)

    def loss(batch: Batch) -> Tensor:
        index, logits = batch.draw.index, batch.features
        owns, y = first_owns[index], labels[index]
        held_in = torch.where(owns, logits[:, 0], logits[:, 1])
        held_out = log_probabilities(torch.where(owns, logits[:, 1], logits[:, 0]).detach())
        classes = held_out.shape[-1]
        members = (y[:, None] == torch.arange(classes, device=device)).to(logits.dtype)
        confidence, answers = held_out.exp().max(-1)
        # One draw per row of the data, so that a row that a batch holds twice gets one label.
        uniform = torch.rand(len(rows), generator=generator(phase.seed, f"flips {batch.step}"))
        chance = (confidence - 1 / classes) * classes / (classes - 1)
        flips = upload(uniform, device)[index] < chance
        labels[index] = torch.where(flips, answers, y)
        return (row_losses(held_in, y) @ members / members.sum(0).clamp(min=1)).sum()

    descend(twins, rows, replace(phase, state={"labels": labels}), loss)
    return float((labels.cpu() != rows.y).double().mean()), twins
