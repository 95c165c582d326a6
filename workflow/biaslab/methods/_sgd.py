"""Train one network per seed, all as one batched model."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import softplus

from biaslab._errors import UserError
from biaslab._progress import report_progress
from biaslab.methods._backprop import Backprop
from biaslab.methods.training.recipe import Fit, Recipe, TrainingData
from biaslab.models._random import generator
from biaslab.models._rows import Rows, mean_row, row_numbers, take
from biaslab.models.ensemble import Ensemble
from biaslab.models.network import Network

# Takes s × n × c logits and s × n labels; returns s losses.
Loss = Callable[[Tensor, Tensor], Tensor]

_STEPS_PER_DRAW = 250


@torch.no_grad()
def train(
    data: TrainingData,
    recipe: Recipe,
    seeds: Sequence[int],
    loss: Loss | None = None,
    *,
    augment: Callable[[Tensor], Tensor] | None = None,
    member: int = 0,
    heads: int = 1,
    removed: Tensor | None = None,
    snapshot_steps: Collection[int] = (),
) -> list[Fit]:
    """Seeds share no parameter and no draw, so a result does not depend on its companions.

    The default `loss` is the cross-entropy. `augment` may change each s × n × d batch in place, or
    return one with more rows, which have no labels.
    """
    network = _initial_stack(data, recipe, seeds, member, heads)
    network.removed = removed
    backprop = Backprop(network)
    batches = row_batches(data.x, recipe.batch_size, seeds, f"batches of member {member}")
    losses = network.weight.new_empty(recipe.steps, len(seeds))
    room = losses.new_empty(len(seeds) * recipe.batch_size, data.x.shape[1])
    curve = f"train_loss/member_{member}"
    snapshots = {0: network.weight.detach().clone()} if 0 in snapshot_steps else {}
    for step, rows in zip(range(recipe.steps), batches, strict=False):
        x, y = take(data.x, rows, room), take(data.y, rows)
        logits = backprop.forward(augment(x) if augment else x)
        values, slopes = _differentiate(loss, logits, y) if loss else _cross_entropy(logits, y)
        backprop.backward(slopes, recipe.momentum)
        backprop.move(recipe.learning_rate * schedule(step, recipe), recipe.weight_decay)
        losses[step] = values
        report_progress(curve, step + 1, values)
        if step + 1 in snapshot_steps:
            snapshots[step + 1] = network.weight.detach().clone()
    _require_finite(network, losses, recipe, seeds)
    return [
        Fit(
            Ensemble([trained]),
            {member: losses[:, index]},
            {step: weights[index] for step, weights in snapshots.items()},
        )
        for index, trained in enumerate(network.unstack())
    ]


def starting_fits(
    data: TrainingData, recipe: Recipe, seeds: Sequence[int], first: Sequence[Network] | None
) -> list[Fit]:
    """Ensembles of one member: the given networks, or else newly trained ones."""
    if first is None:
        return train(data, recipe, seeds)
    return [Fit(Ensemble([network])) for network, _ in zip(first, seeds, strict=True)]


def append(fit: Fit, addition: Fit) -> None:
    fit.model = Ensemble(fit.model.members + addition.model.members)
    fit.losses |= addition.losses


def schedule(step: int, recipe: Recipe) -> float:
    """The share of the full learning rate to use at a step."""
    warm = round(recipe.warmup * recipe.steps)
    if step < warm:
        return (step + 1) / warm
    return (1 + math.cos(math.pi * (step - warm) / (recipe.steps - warm))) / 2


def row_batches(x: Rows, size: int, seeds: Sequence[int], purpose: str) -> Iterator[Tensor]:
    """Endless s × size row numbers, drawn with replacement in bulk."""
    streams = [generator(seed, purpose) for seed in seeds]
    while True:
        draws = [torch.randint(len(x), (_STEPS_PER_DRAW, size), generator=s) for s in streams]
        yield from row_numbers(x, torch.stack(draws, 1))


def unlabelled_batches(
    data: TrainingData, recipe: Recipe, seeds: Sequence[int], method: str
) -> Iterator[Tensor]:
    x = data.unlabelled
    if x is None:
        raise ValueError(f"{method} needs shifted inputs: set `unlabelled` in TrainingData.")
    return (take(x, rows) for rows in row_batches(x, recipe.batch_size, seeds, "unlabelled"))


def _cross_entropy(logits: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Each network's loss, and its slopes in the s × c × n logits."""
    y, rows = y.unsqueeze(1), y.shape[1]
    if logits.shape[1] == 1:
        signs = torch.rsub(y.to(logits.dtype), 1, alpha=2)
        wrongness = logits * signs
        return softplus(wrongness).mean((1, 2)), wrongness.sigmoid_().mul_(signs).div_(rows)
    logs = logits.log_softmax(1)
    own = logs.gather(1, y)
    return -own.mean((1, 2)), logs.exp_().scatter_(1, y, own.expm1()).div_(rows)


@torch.enable_grad()
def _differentiate(loss: Loss, logits: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The same for any other loss. Autograd sees only the logits."""
    free = logits.detach().requires_grad_()
    values = loss(free.mT, y)
    return values.detach(), torch.autograd.grad(values.sum(), free)[0]


def _initial_stack(
    data: TrainingData, recipe: Recipe, seeds: Sequence[int], member: int, heads: int
) -> Network:
    shape = {
        "inputs": data.x.shape[1],
        "width": recipe.width,
        "outputs": heads * (1 if data.classes == 2 else data.classes),
    }
    networks = [Network.initial(recipe.regime, seed=seed, member=member, **shape) for seed in seeds]
    stack = Network.stack(networks).to(data.x.device, data.x.dtype)
    if recipe.centre:
        stack.centre = mean_row(data.x).expand(len(seeds), -1)
    return stack


def _require_finite(network: Network, losses: Tensor, recipe: Recipe, seeds: Sequence[int]) -> None:
    if losses.is_meta:
        return
    finite = losses.isfinite().all(0) & network.weight.isfinite().flatten(1).all(1)
    if diverged := [seed for seed, ok in zip(seeds, finite.tolist(), strict=True) if not ok]:
        raise UserError(
            f"Training diverged for seeds {diverged}: the loss is no longer finite. "
            f"Lower learning_rate, which is {recipe.learning_rate:g}."
        )
