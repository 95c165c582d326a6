"""Choose the rank of P by how often a prediction depends on the directions outside it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from biaslab.models._first_layer import FirstLayer
from biaslab.models._logits import Model, predict
from biaslab.models._projection import coordinates
from biaslab.models._random import random_pairs
from biaslab.models._rows import Rows, lookup, row_numbers

__all__ = ["choose_rank", "rank_curve"]

_PAIRS_PER_CALL = 500


@torch.no_grad()
def rank_curve(
    model: Model, x: Rows, directions: Tensor, *, pairs: int = 2000, seed: int = 0
) -> list[float]:
    """P⊥-pC in percent for P on the first 1, 2, … orthonormal directions. Never pass test rows."""
    layer = FirstLayer(model)
    hidden, moves = lookup(layer.apply, x), layer.moves(directions).contiguous()
    inside = lookup(lambda rows: coordinates(rows, directions).contiguous(), x)
    changed = directions.new_zeros(directions.shape[1], dtype=torch.long)
    chosen = row_numbers(x, torch.stack(random_pairs(len(x), pairs, seed)))
    for first, second in chosen.split(_PAIRS_PER_CALL, 1):
        mixed, expected = hidden(second), predict(layer.rest(hidden(first)))
        shifts = (inside(first) - inside(second)).T.contiguous()
        predictions = [
            predict(layer.rest(mixed.addr_(shift, move)))
            for shift, move in zip(shifts, moves, strict=True)
        ]
        changed += (torch.stack(predictions) != expected).sum(1) if predictions else 0
    return [100 * count / pairs for count in changed.tolist()]


def choose_rank(curve: Sequence[float], threshold: float = 2.0) -> int | None:
    """The smallest rank whose P⊥-pC is at most `threshold` percent, or None if there is none."""
    return next((rank for rank, value in enumerate(curve, 1) if value <= threshold), None)
