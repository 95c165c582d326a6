"""Choose the rank of P by how often a prediction depends on the directions outside it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from biaslab.models._logits import Model, logits_of, predict
from biaslab.models._random import random_pairs


@torch.no_grad()
def rank_curve(
    model: Model,
    x: Tensor,
    directions: Tensor,
    *,
    max_rank: int = 20,
    pairs: int = 4000,
    seed: int = 0,
) -> list[float]:
    """P⊥-pC in percent for P on the first 1, 2, … orthonormal directions. Never pass test rows."""
    first, second = (rows.to(x.device) for rows in random_pairs(len(x), pairs, seed))
    original = predict(logits_of(model, x))[first]
    directions = directions[:, :max_rank]
    coordinates = x @ directions
    mixed = x[second]
    curve = []
    for shift, direction in zip(
        (coordinates[first] - coordinates[second]).T, directions.T, strict=True
    ):
        mixed.addr_(shift, direction.contiguous())
        curve.append(100 * int((predict(logits_of(model, mixed)) != original).sum()) / pairs)
    return curve


def choose_rank(curve: Sequence[float], threshold: float = 2.0) -> int | None:
    """The smallest rank whose P⊥-pC is at most `threshold` percent, or None if there is none."""
    return next((rank for rank, value in enumerate(curve, 1) if value <= threshold), None)
