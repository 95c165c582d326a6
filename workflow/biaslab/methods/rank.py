"""Choose the rank of P by how often a prediction depends on the directions outside it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from biaslab.models._logits import Model, logits_of, predict
from biaslab.models._random import random_pairs
from biaslab.models._rows import Rows, lookup

_PAIRS_PER_CALL = 200


@torch.no_grad()
def rank_curve(
    model: Model, x: Rows, directions: Tensor, *, pairs: int = 2000, seed: int = 0
) -> list[float]:
    """P⊥-pC in percent for P on the first 1, 2, … orthonormal directions. Never pass test rows."""
    original = lookup(lambda rows: predict(logits_of(model, rows)), x)
    coordinates = lookup(lambda rows: rows @ directions, x)
    changed = directions.new_zeros(directions.shape[1], dtype=torch.long)
    chosen = torch.stack(random_pairs(len(x), pairs, seed)).to(x.device)
    for first, second in chosen.split(_PAIRS_PER_CALL, 1):
        mixed, expected = x.index_select(0, second), original(first)
        shifts = (coordinates(first) - coordinates(second)).T.contiguous()
        for index, direction in enumerate(directions.T.contiguous()):
            mixed.addr_(shifts[index], direction)
            changed[index] += (predict(logits_of(model, mixed)) != expected).sum()
    return [100 * count / pairs for count in changed.tolist()]


def choose_rank(curve: Sequence[float], threshold: float = 2.0) -> int | None:
    """The smallest rank whose P⊥-pC is at most `threshold` percent, or None if there is none."""
    return next((rank for rank, value in enumerate(curve, 1) if value <= threshold), None)
