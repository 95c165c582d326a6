"""OrthoP (Morwani et al., 2023): each member trains on the directions its elders left unused."""

from collections.abc import Sequence

import torch
from torch import Tensor

from biaslab.methods._sgd import append, starting_fits, train
from biaslab.methods.subspaces.directions import weights_svd
from biaslab.methods.subspaces.protocols import Finder, Refiner
from biaslab.methods.subspaces.rank import choose_rank, rank_curve
from biaslab.methods.training.recipe import Fit, Recipe, TrainingData
from biaslab.models._logits import accuracy
from biaslab.models._projection import remove
from biaslab.models._rows import map_rows
from biaslab.models.network import Network

__all__ = ["train_orthop"]


def train_orthop(
    data: TrainingData,
    recipe: Recipe,
    seeds: Sequence[int],
    *,
    members: int = 2,
    rank: int | None = None,
    tolerance: float | None = None,
    finder: Finder = weights_svd,
    refiner: Refiner | None = None,
    threshold: float = 2.0,
    max_rank: int = 20,
    first: Sequence[Network] | None = None,
) -> list[Fit]:
    """Grow an ensemble of up to `members` networks per seed.

    Each round removes `rank` directions of the latest member. With no `rank`, it removes the
    fewest that bring P⊥-pC to `threshold` percent, and `max_rank` if none do.

    Growth stops when no direction would be left, or when a member's validation accuracy is more
    than `tolerance` below the first's. That member is stored but left out of the average.
    """
    if tolerance is not None and (data.val_x is None or data.val_y is None):
        raise ValueError("The stopping rule needs val_x and val_y in TrainingData.")

    def used_directions(network: Network, seed: int) -> Tensor:
        basis = finder(network, data.x, rank or max_rank, seed=seed)
        if rank is None:
            rows = data.x if data.val_x is None else data.val_x
            basis = basis[:, : choose_rank(rank_curve(network, rows, basis, seed=seed), threshold)]
        return refiner(network, data.x, basis, y=data.y, seed=seed) if refiner else basis

    fits = starting_fits(data, recipe, seeds, first)
    for member in range(1, members):
        growing = []
        for fit, seed in zip(fits, seeds, strict=True):
            if fit.stopped:
                continue
            latest = fit.model.members[-1]
            basis = _union(latest.removed, used_directions(latest, seed))
            if basis.shape[1] >= basis.shape[0]:
                fit.stopped = f"No direction is left for member {member}."
            else:
                growing.append((fit, seed, basis))
        if not growing:
            break
        removed = _padded_stack([basis for _, _, basis in growing])
        additions = train(
            data, recipe, [seed for _, seed, _ in growing], member=member, removed=removed
        )
        for (fit, _, basis), addition in zip(growing, additions, strict=True):
            addition.model.members[0].removed = basis
            append(fit, addition)
            if tolerance is not None:
                _stop_if_weak(fit, data, tolerance)
    return fits


def _union(earlier: Tensor | None, basis: Tensor) -> Tensor:
    """An orthonormal basis of both spans."""
    if earlier is None:
        return basis.contiguous()
    # A member's weights keep their random start along the directions that it never saw.
    new, lengths, _ = torch.linalg.svd(remove(basis.mT, earlier).mT, full_matrices=False)
    return torch.linalg.qr(torch.cat([earlier, new[:, lengths > 1e-3]], 1)).Q.contiguous()


def _padded_stack(bases: Sequence[Tensor]) -> Tensor:
    """Zero columns remove nothing, so seeds that chose different ranks still train together."""
    widest = max(basis.shape[1] for basis in bases)
    return torch.stack([torch.nn.functional.pad(b, (0, widest - b.shape[1])) for b in bases])


@torch.no_grad()
def _stop_if_weak(fit: Fit, data: TrainingData, tolerance: float) -> None:
    x, y = data.val_x, data.val_y
    assert x is not None and y is not None
    first, latest = (accuracy(map_rows(fit.model.members[i], x), y) for i in (0, -1))
    if latest < first - tolerance:
        fit.model.kept -= 1
        fit.stopped = (
            f"Member {fit.model.kept} has validation accuracy {latest:.3f}, "
            f"more than {tolerance:g} below the first member's {first:.3f}."
        )
