"""OrthoP (Morwani et al., 2023): each member trains on the directions its elders left unused."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from biaslab._numeric import require_choice, require_counts
from biaslab.methods.ensembles.members import (
    NewFeaturizer,
    averaged,
    first_member,
    member_phase,
    new_member,
)
from biaslab.methods.subspaces.finders import FINDERS
from biaslab.methods.subspaces.rank import choose_rank, rank_curve
from biaslab.methods.training.inference import continuous_inputs, sample_of
from biaslab.methods.training.loop import descend
from biaslab.methods.training.rows import LabelledRows, NotApplicable
from biaslab.methods.training.schedule import Monitor, Schedule, Trained
from biaslab.methods.training.sets import predictions
from biaslab.models.classifier import Classifier
from biaslab.models.network import Network
from biaslab.models.projection import Projection, remove

__all__ = ["train_orthop"]


def train_orthop(
    model: Classifier,
    rows: LabelledRows,
    validation: LabelledRows | None,
    schedule: Schedule,
    *,
    members: int = 2,
    rank: int | None = None,
    threshold: float = 2.0,
    max_rank: int = 20,
    finder: str | Callable[..., Tensor] | None = None,
    refine_steps: int = 200,
    tolerance: float | None = None,
    first: Classifier | None = None,
    new_featurizer: NewFeaturizer | None = None,
    seed: int = 0,
    monitor: Monitor | None = None,
) -> Trained:
    """Grow an Ensemble of up to `members` models. `first` and `new_featurizer` are as in
    `train_independent`.

    Each round removes `rank` input directions of the latest member. With no `rank`, it removes the
    fewest that bring P⊥-pC to `threshold` percent, and `max_rank` if none do. `finder` is a
    function such as `gradient_svd`, or a name such as "refined", which takes `refine_steps`. By
    default it is `weights_svd` for a Network and `gradient_svd` for any other model.

    Growth stops when no direction would be left, or when a member's validation accuracy is more
    than `tolerance` below the first's. That member is left out of the average. `notes` say why.
    """
    require_counts(members=members, rank=max_rank if rank is None else rank)
    if tolerance is not None and validation is None:
        raise NotApplicable("OrthoP's `tolerance` needs validation rows.")
    finder = finder or ("weights_svd" if type(model) is Network else "gradient_svd")
    if isinstance(finder, str):
        require_choice("finder", finder, FINDERS)
    find, refine = FINDERS[finder] if isinstance(finder, str) else (finder, None)
    x, y = continuous_inputs(rows.x, seed, "OrthoP"), rows.y[sample_of(rows.x, seed)]

    def used_directions(latest: Classifier) -> Tensor:
        basis = find(latest, x, rank or max_rank, seed=seed)
        if rank is None:
            held = x if validation is None else continuous_inputs(validation.x, seed, "OrthoP")
            basis = basis[:, : choose_rank(rank_curve(latest, held, basis, seed=seed), threshold)]
        return refine(latest, x, basis, y=y, seed=seed, steps=refine_steps) if refine else basis

    found = [first_member(model, rows, member_phase(0, schedule, seed, monitor), first)]
    removed, kept, notes = model.removed if type(model) is Network else None, None, list[str]()
    while len(found) < members and not notes and not found[-1].diverged:
        removed = _union(removed, used_directions(found[-1].model).to(found[-1].losses))
        if removed.shape[1] >= removed.shape[0]:
            notes.append(f"No direction is left for member {len(found)}.")
            break
        phase = member_phase(len(found), schedule, seed, monitor)
        start = _blind_to(new_member(model, phase, new_featurizer), removed)
        found.append(descend(start, rows, phase))
        if validation is not None and tolerance is not None:
            best, own = (_accuracy(found[index].model, validation) for index in (0, -1))
            if own < best - tolerance:
                kept = len(found) - 1
                notes.append(
                    f"Member {kept} has validation accuracy {own:.3f}, "
                    f"more than {tolerance:g} below the first member's {best:.3f}."
                )
    trained = averaged(found, kept)
    trained.notes = notes
    return trained


def _blind_to(model: Classifier, basis: Tensor) -> Classifier:
    if type(model) is Network:
        model.projection.removed = basis
        return model
    return Classifier(nn.Sequential(Projection(removed=basis), model.featurizer), model.head)


def _union(earlier: Tensor | None, basis: Tensor) -> Tensor:
    """An orthonormal basis of both spans."""
    if earlier is None:
        return basis.contiguous()
    # A member's weights keep their random start along the directions that it never saw.
    new, lengths, _ = torch.linalg.svd(remove(basis.mT, earlier).mT, full_matrices=False)
    return torch.linalg.qr(torch.cat([earlier, new[:, lengths > 1e-3]], 1)).Q.contiguous()


def _accuracy(model: Classifier, rows: LabelledRows) -> float:
    return float((predictions(model, rows) == rows.y).double().mean())
