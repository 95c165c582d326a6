"""An ensemble whose members differ only in their random draws: the control for OrthoP."""

from biaslab._numeric import require_counts
from biaslab.methods.ensembles.members import (
    NewFeaturizer,
    averaged,
    first_member,
    member_phase,
    new_member,
)
from biaslab.methods.training.loop import descend
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.models.classifier import Classifier

__all__ = ["train_independent"]


def train_independent(
    model: Classifier,
    rows: LabelledRows,
    schedule: Schedule,
    *,
    members: int = 2,
    first: Classifier | None = None,
    new_featurizer: NewFeaturizer | None = None,
    seed: int = 0,
    monitor: Monitor | None = None,
) -> Trained:
    """An Ensemble of that many `members`, each trained with ERM.

    first: the first member, if it is trained already.
    new_featurizer: makes a later member's from a seed. By default a Network is drawn anew, and any
        other model starts from a copy of its featurizer, which suits a pretrained one.
    """
    require_counts(members=members)
    found = [first_member(model, rows, member_phase(0, schedule, seed, monitor), first)]
    for member in range(1, members):
        phase = member_phase(member, schedule, seed, monitor)
        found.append(descend(new_member(model, phase, new_featurizer), rows, phase))
    return averaged(found)
