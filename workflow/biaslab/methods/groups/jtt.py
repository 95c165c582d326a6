"""Just Train Twice (Liu et al., 2021)."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from biaslab._numeric import require_counts
from biaslab.methods.training.fit import Phase
from biaslab.methods.training.group_labels import needs_group_labels
from biaslab.methods.training.loop import fit_means
from biaslab.methods.training.rows import LabelledRows, NotApplicable
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.methods.training.sets import check_errors, everything, predictions, where
from biaslab.models.classifier import Classifier

__all__ = ["train_jtt"]


@needs_group_labels("tuning")
def train_jtt(
    model: Classifier,
    rows: LabelledRows,
    validation: LabelledRows | None,
    schedule: Schedule,
    *,
    first_steps: Sequence[int] = (50,),
    repeats: Sequence[int] = (5, 20, 50),
    seed: int = 0,
    monitor: Monitor | None = None,
) -> list[Trained]:
    """Train for `first_steps`, then afresh with each of its errors counted `repeats` times.

    Each pair of their values gives a candidate.
    """
    for count in repeats:
        require_counts(repeats=count)
    candidates, notes = [], []
    for steps in first_steps:
        first = Phase(f"erm {steps}", replace(schedule, steps=steps), seed, monitor).unobserved()
        wrong = predictions(fit_means(model, rows, first).model, rows) != rows.y
        notes = check_errors(wrong, f"After {steps} steps, JTT's first model")
        for count in repeats if wrong.any() else ():
            upweighted = torch.cat([everything(rows), where(wrong).repeat(count - 1)])
            phase = Phase(f"again {steps} {count}", schedule, seed, monitor)
            trained = fit_means(model, rows, phase, [upweighted])
            trained.settings = {"first_steps": steps, "repeats": count}
            trained.facts, trained.notes = {"errors": int(wrong.sum())}, notes
            candidates.append(trained)
    if not candidates:
        raise NotApplicable(notes[0] if notes else "first_steps and repeats must not be empty.")
    return candidates
