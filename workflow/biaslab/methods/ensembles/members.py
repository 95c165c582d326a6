"""Start and train the members of an ensemble."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from biaslab._seeding import derive_seed
from biaslab.methods.training.fit import Phase
from biaslab.methods.training.inference import take
from biaslab.methods.training.loop import fit_means
from biaslab.methods.training.rows import LabelledRows, NotApplicable
from biaslab.methods.training.sampler import PooledRows
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.models.classifier import Classifier
from biaslab.models.ensemble import Ensemble
from biaslab.models.heads import fresh_head
from biaslab.models.network import Network

NewFeaturizer = Callable[[int], nn.Module]


def member_phase(member: int, schedule: Schedule, seed: int, monitor: Monitor | None) -> Phase:
    name = f"member {member}" if member else "erm"
    return Phase(name, schedule, seed, monitor, member=member).unobserved()


def first_member(
    model: Classifier, rows: LabelledRows, phase: Phase, first: Classifier | None
) -> Trained:
    if first is None:
        return fit_means(model, rows, phase)
    return Trained(first, next(first.parameters()).new_zeros(0))


def new_member(model: Classifier, phase: Phase, new_featurizer: NewFeaturizer | None) -> Classifier:
    """A Network is drawn anew. Any other model keeps its featurizer's start, unless told how."""
    if type(model) is Network:
        return model.redrawn(phase.seed, phase.member)
    head = fresh_head(model.head, phase.seed, f"{phase.name} head")
    if new_featurizer is None:
        return model.with_parts(deepcopy(model.featurizer), head)
    featurizer = new_featurizer(derive_seed(phase.seed, phase.name))
    return model.with_parts(featurizer.to(next(head.parameters())), head)


def averaged(members: Sequence[Trained], kept: int | None = None) -> Trained:
    """The losses are those of each member in turn."""
    model = Ensemble([each.model for each in members], kept).eval()
    return Trained(model, torch.cat([each.losses for each in members]))


def shifted_batches(
    unlabelled: Any, validation: LabelledRows | None, phase: Phase, like: Tensor, method: str
) -> Callable[[int], Tensor]:
    """Each step's unlabelled inputs: as many as the schedule takes of labelled ones."""
    x = validation.x if unlabelled is None and validation is not None else unlabelled
    if x is None:
        raise NotApplicable(f"{method} needs shifted inputs. Pass `unlabelled` or `validation`.")
    if (size := phase.schedule.batch_size) is None:
        whole = take(x, torch.arange(len(x)), like)
        return lambda step: whole
    numbers = PooledRows(torch.arange(len(x)), size, phase.seed, "unlabelled")
    return lambda step: take(x, numbers(step), like)
