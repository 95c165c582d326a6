"""Improve a basis of fixed rank by gradient descent, with the model frozen."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from biaslab._progress import report_progress
from biaslab.methods.training.rows import NotApplicable
from biaslab.models._any_model import as_floats, is_differentiable, on_rows
from biaslab.models._first_layer import FirstLayer
from biaslab.models._logits import Model, cross_entropy, log_probabilities, logits_of
from biaslab.models._random import generator
from biaslab.models._rows import Rows, lookup, mean_of, row_numbers, take
from biaslab.models.projection import coordinates

__all__ = ["refine_by_labels", "refine_by_mixing"]


# From an orthonormal basis and two batches of row numbers.
_Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


def refine_by_mixing(
    model: Any,
    x: Any,
    basis: Any,
    *,
    y: Any = None,
    seed: int = 0,
    steps: int = 200,
    learning_rate: float = 0.003,
) -> Tensor:
    """Improve a `basis` of P, to lower E‖f(P x1 + P⊥ x2) − f(x1)‖² / E‖f(x1)‖² for `model` on `x`.

    Adam takes `steps` from that `learning_rate`, on rows that the `seed` draws. `y` is not used.
    """
    with on_rows(model, x) as (function, rows):
        loss = _mixing_loss(function, rows)
        return _descend(function, loss, basis, rows, seed, steps, learning_rate)


def refine_by_labels(
    model: Any,
    x: Any,
    basis: Any,
    *,
    y: Any,
    seed: int = 0,
    steps: int = 200,
    learning_rate: float = 0.01,
    uniform_weight: float = 1.0,
) -> Tensor:
    """Improve a `basis` of P, to lower CE(f(Px), `y`) + `uniform_weight` · CE(f(P⊥x), uniform).

    This is the paper's objective for the lazy regime, as its replications state it. From a random
    start it can get stuck, so start from `gradient_svd` and check P⊥-pC afterwards. `model`, `x`,
    `seed`, `steps` and `learning_rate` are as in `refine_by_mixing`.
    """
    with on_rows(model, x) as (function, rows):
        labels = y if isinstance(y, Tensor) else torch.tensor(np.asarray(y))
        loss = _label_loss(function, rows, labels.to(rows.device, torch.long), uniform_weight)
        return _descend(function, loss, basis, rows, seed, steps, learning_rate)


def _mixing_loss(model: Model, x: Rows) -> _Loss:
    frozen = torch.no_grad()(partial(logits_of, model))
    logits, size = lookup(frozen, x), mean_of(lambda rows: frozen(rows).square().mean(), x)
    layer = FirstLayer(model)
    hidden = lookup(torch.no_grad()(layer.apply), x)

    def loss(q: Tensor, first: Tensor, second: Tensor) -> Tensor:
        shifts = coordinates(take(x, first).sub_(take(x, second)), q)
        mixed = layer.rest(hidden(second).addmm(shifts, layer.moves(q)))
        return (mixed - logits(first)).square().mean() / size

    return loss


def _label_loss(model: Model, x: Rows, y: Tensor, uniform_weight: float) -> _Loss:
    layer = FirstLayer(model)
    frozen = torch.no_grad()(layer.apply)
    hidden, origin = (
        lookup(frozen, x),
        frozen(torch.zeros(1, x.shape[1], dtype=x.dtype, device=x.device)),
    )

    def loss(q: Tensor, rows: Tensor, _: Tensor) -> Tensor:
        inside = coordinates(take(x, rows), q) @ layer.moves(q)
        uniform = -log_probabilities(layer.rest(hidden(rows) - inside)).mean()
        return cross_entropy(layer.rest(origin + inside), take(y, rows)) + uniform_weight * uniform

    return loss


@torch.enable_grad()
def _descend(
    model: Model,
    loss: _Loss,
    basis: Any,
    x: Rows,
    seed: int,
    steps: int,
    learning_rate: float,
) -> Tensor:
    """Adam with cosine decay on M, where Q = qr(M) keeps P a projector of the same rank."""
    if not is_differentiable(model, take(x, torch.arange(2))):
        raise NotApplicable("Only a torch model can be refined. Keep the basis of gradient_svd.")
    free = as_floats(basis, "basis").to(x.device, x.dtype).contiguous().clone().requires_grad_()
    adam = torch.optim.Adam([free], learning_rate)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(adam, steps)
    batches = torch.randint(len(x), (steps, 2, 128), generator=generator(seed, "refinement"))
    for step, (first, second) in enumerate(row_numbers(x, batches), 1):
        value = loss(torch.linalg.qr(free).Q, first, second)
        (free.grad,) = torch.autograd.grad(value, free)
        adam.step()
        decay.step()
        report_progress("refinement_loss", step, value.detach())
    return torch.linalg.qr(free.detach()).Q
