"""Feature Augmented Training (Chen et al., 2023): learn from the errors, and retain the rest."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor, nn

from biaslab._numeric import require_choice, require_counts, require_from_zero
from biaslab.methods.training.batch import Batch
from biaslab.methods.training.fit import Phase
from biaslab.methods.training.inference import featurized
from biaslab.methods.training.loop import copy_to_train, descend
from biaslab.methods.training.losses import row_losses
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.methods.training.sets import check_errors, everything, predictions, where
from biaslab.models.classifier import Classifier
from biaslab.models.heads import added, fresh_head

__all__ = ["train_feat", "train_ifeat"]

# A fixed head, and the rows on which its loss is to stay low.
_Retained = tuple[nn.Module, Tensor]


def train_feat(
    model: Classifier,
    rows: LabelledRows,
    schedule: Schedule,
    *,
    rounds: int | Sequence[int] = 2,
    retention: float = 0.01,
    stop_below: float | None = None,
    seed: int = 0,
    monitor: Monitor | None = None,
) -> list[Trained]:
    """FeAT with all its sets. Gives the model after each round, to be chosen on validation rows.

    Round 1 is ERM. Each later one trains the featurizer and a fresh head on the largest of the
    losses on all rows and on each earlier head's errors, plus `retention` times each earlier
    head's loss on the rows that it got right. A round's model has the mean of the heads so far.

    `rounds` is a count, each of the schedule's steps, or a list of each one's steps. A later
    round is discarded, and training stops, if its head's training accuracy and the earlier
    heads' accuracy on their rows add up to less than `stop_below`. It also stops when a round
    makes no error. The last result's `notes` say so.
    """
    training = _RoundTrainer(model, rows, retention, stop_below)
    sets: list[Tensor] = [everything(rows)]
    retained: list[_Retained] = []
    heads: list[nn.Module] = []
    for phase in _phases(schedule, rounds, seed, monitor):
        if not training.run(phase, sets, retained):
            break
        heads.append(training.head)
        wrong = training.finish(added(heads, 1 / len(heads)), errors_of=training.head)
        sets.append(where(wrong))
        retained.append((training.head, where(~wrong)))
    return training.results


def train_ifeat(
    model: Classifier,
    rows: LabelledRows,
    schedule: Schedule,
    *,
    rounds: int | Sequence[int] = 2,
    retention: float = 0.01,
    carry: Literal["sum", "mean"] = "sum",
    include_right: bool = False,
    stop_below: float | None = None,
    seed: int = 0,
    monitor: Monitor | None = None,
) -> list[Trained]:
    """The FeAT of the paper's experiments, which keeps one carried head and its latest errors.

    The carried head becomes the `carry` of itself and each new one. `include_right` adds its
    correct rows to the sets whose largest loss is taken. The authors use "sum" and False on
    ColoredMNIST, and "mean" and True on WILDS. `rounds`, `retention` and `stop_below` are as in
    `train_feat`.
    """
    require_choice("carry", carry, ("sum", "mean"))
    training = _RoundTrainer(model, rows, retention, stop_below)
    sets: list[Tensor] = [everything(rows)]
    retained: list[_Retained] = []
    for phase in _phases(schedule, rounds, seed, monitor):
        if not training.run(phase, sets, retained):
            break
        heads = [training.head, *(head for head, _ in retained)]
        carried = added(heads, 1 / len(heads) if carry == "mean" else 1)
        wrong = training.finish(carried, errors_of=carried)
        sets = [everything(rows), where(wrong), *[where(~wrong)] * include_right]
        retained = [(carried, where(~wrong))]
    return training.results


def _phases(
    schedule: Schedule, rounds: int | Sequence[int], seed: int, monitor: Monitor | None
) -> list[Phase]:
    require_counts(rounds=len(rounds) if isinstance(rounds, Sequence) else rounds)
    lengths = rounds if isinstance(rounds, Sequence) else [schedule.steps] * rounds
    names = ["erm", *(f"round {number}" for number in range(2, len(lengths) + 1))]
    return [
        Phase(name, replace(schedule, steps=steps), seed, monitor)
        for name, steps in zip(names, lengths, strict=True)
    ]


class _RoundTrainer:
    """One featurizer through the rounds. `head` is the latest round's own."""

    def __init__(
        self, model: Classifier, rows: LabelledRows, retention: float, stop_below: float | None
    ) -> None:
        require_from_zero(retention=retention, stop_below=stop_below or 0)
        self._model, self._rows = copy_to_train(model), rows
        self._retention, self._stop_below = retention, stop_below
        self._wrong: Tensor | None = None
        self.results: list[Trained] = []

    @property
    def head(self) -> nn.Module:
        return self._model.head

    def run(self, phase: Phase, sets: Sequence[Tensor], retained: Sequence[_Retained]) -> bool:
        """Train a round, and say whether it counts."""
        if self._wrong is not None:
            self.results[-1].notes += check_errors(self._wrong, f"Round {len(self.results)}")
            if not self._wrong.any():
                self.results[-1].notes.append("No further round was run.")
                return False
            self._model.head = fresh_head(self.head, phase.seed, f"{phase.name} head")
        retained = [(head, members) for head, members in retained if len(members)]
        self._latest = self._descend(phase, [members for members in sets if len(members)], retained)
        self._features = featurized(self._model, self._rows)
        facts = self._latest.facts
        facts["head_accuracy"] = float(self._right(self.head).double().mean())
        if retained:
            kept = [self._right(head)[members].double().mean() for head, members in retained]
            facts["retention_accuracy"] = float(torch.stack(kept).mean())
            total = facts["head_accuracy"] + facts["retention_accuracy"]
            if self._stop_below is not None and total < self._stop_below:
                self.results[-1].notes.append(
                    f"Round {len(self.results) + 1} was discarded: its training and retention "
                    f"accuracies add up to {total:.2f}, which is under {self._stop_below:g}."
                )
                return False
        return True

    def finish(self, head: nn.Module, errors_of: nn.Module) -> Tensor:
        """Keep the round's model with this head, and give the mask of the errors of the other."""
        self._wrong, result = ~self._right(errors_of), self._latest
        result.model = Classifier(copy.deepcopy(self._model.featurizer), head).eval()
        result.facts["train_accuracy"] = float(self._right(head).double().mean())
        result.facts["errors"] = int(self._wrong.sum())
        result.settings["round"] = len(self.results) + 1
        self.results.append(result)
        return self._wrong

    def _right(self, head: nn.Module) -> Tensor:
        return predictions(Classifier(nn.Identity(), head), self._features) == self._rows.y

    def _descend(self, phase: Phase, sets: list[Tensor], retained: list[_Retained]) -> Trained:
        model, retained = self._model, retained if self._retention else []
        old = [copy.deepcopy(head).requires_grad_(False).eval() for head, _ in retained]
        every = [*sets, *(members for _, members in retained)]

        def loss(batch: Batch) -> Tensor:
            total = batch.risks[: len(sets)].max()
            for column, head in enumerate(old, len(sets)):
                losses = row_losses(head(batch.features).reshape(len(batch.y), -1), batch.y)
                total = total + self._retention * (losses @ batch.draw.means[:, column])
            return total

        return descend(model, self._rows, replace(phase, every_set=True), loss, every)
