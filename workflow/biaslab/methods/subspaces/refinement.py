"""Improve a basis of fixed rank by gradient descent, with the model frozen."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from biaslab._progress import report_progress
from biaslab.models._first_layer import FirstLayer
from biaslab.models._logits import Model, cross_entropy, log_probabilities, logits_of
from biaslab.models._projection import coordinates
from biaslab.models._random import generator
from biaslab.models._rows import Rows, lookup, mean_of, row_numbers, take

__all__ = ["refine_by_labels", "refine_by_mixing"]


def refine_by_mixing(
    model: Model,
    x: Rows,
    basis: Tensor,
    *,
    y: Tensor | None = None,
    seed: int = 0,
    steps: int = 200,
    learning_rate: float = 0.003,
) -> Tensor:
    """Minimise E‖f(P x1 + P⊥ x2) − f(x1)‖² / E‖f(x1)‖². It uses no labels."""
    frozen = torch.no_grad()(partial(logits_of, model))
    logits, size = lookup(frozen, x), mean_of(lambda rows: frozen(rows).square().mean(), x)
    layer = FirstLayer(model)
    hidden = lookup(torch.no_grad()(layer.apply), x)

    def loss(q: Tensor, first: Tensor, second: Tensor) -> Tensor:
        shifts = coordinates(take(x, first).sub_(take(x, second)), q)
        mixed = layer.rest(hidden(second).addmm(shifts, layer.moves(q)))
        return (mixed - logits(first)).square().mean() / size

    return _descend(loss, basis, x, seed, steps, learning_rate)


def refine_by_labels(
    model: Model,
    x: Rows,
    basis: Tensor,
    *,
    y: Tensor,
    seed: int = 0,
    steps: int = 200,
    learning_rate: float = 0.01,
    uniform_weight: float = 1.0,
) -> Tensor:
    """Minimise CE(f(Px), y) + uniform_weight · CE(f(P⊥x), uniform labels).

    This is the paper's objective for the lazy regime, as its replications state it. From a random
    start it can get stuck, so start from `gradient_svd` and check P⊥-pC afterwards.
    """
    layer = FirstLayer(model)
    frozen = torch.no_grad()(layer.apply)
    hidden, origin = lookup(frozen, x), frozen(basis.new_zeros(1, x.shape[1]))

    def loss(q: Tensor, rows: Tensor, _: Tensor) -> Tensor:
        inside = coordinates(take(x, rows), q) @ layer.moves(q)
        uniform = -log_probabilities(layer.rest(hidden(rows) - inside)).mean()
        return cross_entropy(layer.rest(origin + inside), take(y, rows)) + uniform_weight * uniform

    return _descend(loss, basis, x, seed, steps, learning_rate)


@torch.enable_grad()
def _descend(
    loss: Callable[[Tensor, Tensor, Tensor], Tensor],
    basis: Tensor,
    x: Rows,
    seed: int,
    steps: int,
    learning_rate: float,
) -> Tensor:
    """Adam with cosine decay on M, where Q = qr(M) keeps P a projector of the same rank."""
    free = basis.detach().contiguous().clone().requires_grad_()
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
