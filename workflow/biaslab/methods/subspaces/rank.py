"""Choose the rank of P by how often a prediction depends on the directions outside it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from biaslab.models._any_model import as_floats, on_rows
from biaslab.models._first_layer import FirstLayer
from biaslab.models._logits import Model, predict
from biaslab.models._random import random_pairs
from biaslab.models._rows import Rows, lookup, row_numbers, rows_per_call
from biaslab.models.projection import coordinates

__all__ = ["choose_rank", "rank_curve"]


def rank_curve(
    model: Any, x: Any, directions: Any, *, pairs: int = 2000, seed: int = 0
) -> list[float]:
    """`model`'s P⊥-pC in percent, for P on the first 1, 2, … of the orthonormal `directions`.

    The `seed` draws that many `pairs` of the rows `x`, which must not be test rows.
    """
    with on_rows(model, x) as (function, rows):
        basis = as_floats(directions, "directions").to(rows.device, rows.dtype)
        return _curve(function, rows, basis, pairs, seed)


@torch.no_grad()
def _curve(model: Model, x: Rows, directions: Tensor, pairs: int, seed: int) -> list[float]:
    layer = FirstLayer(model)
    hidden, moves = lookup(layer.apply, x), layer.moves(directions).contiguous()
    inside = lookup(lambda rows: coordinates(rows, directions).contiguous(), x)
    changed = directions.new_zeros(directions.shape[1], dtype=torch.long)
    chosen = row_numbers(x, torch.stack(random_pairs(len(x), pairs, seed)))
    for first, second in chosen.split(rows_per_call(x), 1):
        mixed, expected = hidden(second), predict(layer.rest(hidden(first)))
        shifts = (inside(first) - inside(second)).T.contiguous()
        predictions = [
            predict(layer.rest(mixed.addr_(shift, move)))
            for shift, move in zip(shifts, moves, strict=True)
        ]
        changed += (torch.stack(predictions) != expected).sum(1) if predictions else 0
    return [100 * count / pairs for count in changed.tolist()]


def choose_rank(curve: Sequence[float], threshold: float = 2.0) -> int | None:
    """The smallest rank whose P⊥-pC on the `curve` is at most `threshold` percent, or else None."""
    return next((rank for rank, value in enumerate(curve, 1) if value <= threshold), None)
