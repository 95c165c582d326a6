"""Does a model depend on a subspace alone? Splice two inputs and see which one it follows."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from biaslab.metrics._arrays import as_labels, require_same_order
from biaslab.models._any_model import as_floats, on_rows
from biaslab.models._first_layer import FirstLayer
from biaslab.models._logits import Model, logits_of, predict
from biaslab.models._random import random_pairs
from biaslab.models._rows import Rows, lookup, row_numbers, rows_per_call
from biaslab.models.projection import coordinates

__all__ = ["MixingMetrics", "mixing_metrics"]


class ConstantModelError(ValueError):
    """The model predicts one class everywhere, so it seems to depend on no direction."""


@dataclass(frozen=True)
class MixingMetrics:
    """Percentages over pairs (x1, x2), with x̃ = P x1 + P⊥ x2.

    p_perp_lc, p_lc: the mean of ‖f(x̃) − f(x)‖ / ‖f(x)‖ for x = x1 and x = x2. With one logit the
        denominator passes near zero, so p_perp_lc_ratio and p_lc_ratio give the ratio of means.
    p_perp_pc, p_pc: how often the prediction on x̃ differs from that on x1, and on x2.
    p_pc_ceiling: how often x1 and x2 are predicted differently, which estimates 1 − Σπ². It is the
        P-pC of a model that depends on P alone.
    same_label, different_label: the same over the pairs whose labels agree and differ, if given.
    pairs: how many pairs these are over.
    """

    p_lc: float
    p_perp_lc: float
    p_pc: float
    p_perp_pc: float
    p_pc_ceiling: float
    p_lc_ratio: float
    p_perp_lc_ratio: float
    pairs: int
    same_label: "MixingMetrics | None" = None
    different_label: "MixingMetrics | None" = None


@torch.no_grad()
def mixing_metrics(
    model: Any, x: Any, basis: Any, *, y: Any = None, seed: int = 0, pairs: int = 4000
) -> MixingMetrics:
    """The four metrics of Morwani et al. for the projector P on the span of `basis` (d × k).

    `model` is a torch module, a fitted scikit-learn classifier or a function from a tensor to
    logits; a single logit stands for a binary task. The `seed` draws that many `pairs` of the rows
    `x`, whose labels are `y`. Rows of several axes count as flattened. A model that depends on P
    alone has P⊥-LC and P⊥-pC of 0. Constant and non-finite models are refused.

    >>> x = torch.randn(100, 2, generator=torch.Generator().manual_seed(0))
    >>> mixing_metrics(lambda rows: rows[:, 0], x, basis=[1, 0]).p_perp_pc
    0.0
    """
    require_same_order(x=x, y=y)
    if pairs < 1:
        raise ValueError(f"pairs must be at least 1, not {pairs}.")
    with on_rows(model, x) as (function, inputs):
        if len(inputs) < 2:
            raise ValueError(f"x must be n × d with n ≥ 2, not shape {tuple(inputs.shape)}.")
        q = _orthonormal(as_floats(basis, "basis"), inputs.shape[1]).to(inputs.device, inputs.dtype)
        first, second = random_pairs(len(inputs), pairs, seed)
        plain, row_of = _plain_logits(function, inputs, torch.cat([first, second]))
        mixed = _mixed_logits(function, inputs, q, torch.stack([first, second]))
    plain, mixed = plain.cpu().double(), mixed.cpu().double()
    if not (plain.isfinite().all() and mixed.isfinite().all()):
        raise ValueError("The model returns NaN or infinite logits. Check that training converged.")
    if len(predict(plain).unique()) == 1:
        raise ConstantModelError(
            "The model predicts the same class for every row, so the mixing metrics mean nothing. "
            "Check that it is trained and returns logits, not probabilities."
        )
    logits = torch.stack([mixed, *plain[row_of].chunk(2)])
    overall = _summarise(logits)
    if y is None:
        return overall
    labels = as_labels(y, "y", len(inputs))
    same = torch.from_numpy(labels[first.numpy()] == labels[second.numpy()])
    return replace(
        overall,
        same_label=_summarise(logits[:, same]),
        different_label=_summarise(logits[:, ~same]),
    )


def _plain_logits(model: Model, x: Rows, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Logits, and where each wanted row is among them. From disk, only those rows are read."""
    if isinstance(x, Tensor):
        return torch.cat([logits_of(model, rows) for rows in x.split(rows_per_call(x))]), wanted
    used, places = wanted.unique(return_inverse=True)
    return torch.cat([logits_of(model, x[rows]) for rows in used.split(rows_per_call(x))]), places


def _mixed_logits(model: Model, x: Rows, basis: Tensor, pairs: Tensor) -> Tensor:
    layer = FirstLayer(model)
    hidden, moves = lookup(layer.apply, x), layer.moves(basis)
    inside = lookup(lambda rows: coordinates(rows, basis).contiguous(), x)
    return torch.cat(
        [
            layer.rest(hidden(second).addmm_(inside(first) - inside(second), moves))
            for first, second in row_numbers(x, pairs).split(rows_per_call(x), 1)
        ]
    )


def _summarise(logits: Tensor) -> MixingMetrics:
    mixed, first, second = logits
    p_perp_lc, p_perp_lc_ratio = _logit_change(mixed, first)
    p_lc, p_lc_ratio = _logit_change(mixed, second)
    return MixingMetrics(
        p_lc=p_lc,
        p_perp_lc=p_perp_lc,
        p_pc=_prediction_change(mixed, second),
        p_perp_pc=_prediction_change(mixed, first),
        p_pc_ceiling=_prediction_change(first, second),
        p_lc_ratio=p_lc_ratio,
        p_perp_lc_ratio=p_perp_lc_ratio,
        pairs=len(mixed),
    )


def _logit_change(mixed: Tensor, original: Tensor) -> tuple[float, float]:
    change, size = (mixed - original).norm(dim=1), original.norm(dim=1)
    # A logit of exactly zero has no relative change; it still counts in the ratio of means.
    return 100 * float((change / size)[size > 0].mean()), 100 * float(change.mean() / size.mean())


def _prediction_change(a: Tensor, b: Tensor) -> float:
    return 100 * float((predict(a) != predict(b)).double().mean())


def _orthonormal(basis: Tensor, dimension: int) -> Tensor:
    columns = basis.unsqueeze(1) if basis.ndim == 1 else basis
    if columns.ndim != 2 or len(columns) != dimension:
        raise ValueError(
            f"basis must be {dimension} × k, with one direction per column, "
            f"not shape {tuple(basis.shape)}."
        )
    vectors, lengths, _ = torch.linalg.svd(columns.cpu().double(), full_matrices=False)
    return vectors[:, lengths > 1e-6 * lengths.sum()]
