"""Train one network per seed, all as one batched model."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence

import torch
from torch import Tensor
from torch.optim.sgd import sgd

from biaslab._errors import UserError
from biaslab.methods.training import Fit, Recipe, TrainingData
from biaslab.models._logits import cross_entropy
from biaslab.models._random import generator
from biaslab.models._rows import Rows, mean_row
from biaslab.models.ensemble import Ensemble
from biaslab.models.network import Network

# Takes a stack of s networks, s × n × d inputs and s × n labels; returns s losses.
Loss = Callable[[Network, Tensor, Tensor], Tensor]

_STEPS_PER_DRAW = 250


def plain_loss(network: Network, x: Tensor, y: Tensor) -> Tensor:
    return cross_entropy(network(x), y)


def train(
    data: TrainingData,
    recipe: Recipe,
    seeds: Sequence[int],
    loss: Loss = plain_loss,
    *,
    member: int = 0,
    heads: int = 1,
    removed: Tensor | None = None,
    snapshot_steps: Collection[int] = (),
) -> list[Fit]:
    """Seeds share no parameter and no draw, so a result does not depend on its companions."""
    network = _initial_stack(data, recipe, seeds, member, heads)
    network.removed = removed
    parameters: list[Tensor] = list(network.parameters())
    velocities: list[Tensor | None] = [torch.zeros_like(parameter) for parameter in parameters]
    batches = row_batches(data.x, recipe.batch_size, seeds, f"batches of member {member}")
    losses = network.weight.new_empty(recipe.steps, len(seeds))
    snapshots = {0: network.weight.detach().clone()} if 0 in snapshot_steps else {}
    for step, rows in zip(range(recipe.steps), batches, strict=False):
        values = loss(network, take(data.x, rows), data.y[rows])
        gradients = torch.autograd.grad(values.sum(), parameters)
        losses[step] = values.detach()
        with torch.no_grad():
            # The functional form spares each job the seconds that Optimizer spends on imports.
            sgd(
                parameters,
                [gradient.contiguous() for gradient in gradients],
                velocities,
                lr=recipe.learning_rate * schedule(step, recipe),
                momentum=recipe.momentum,
                weight_decay=recipe.weight_decay,
                dampening=0,
                nesterov=False,
                maximize=False,
                fused=recipe.momentum > 0 and data.x.device.type in ("cpu", "cuda"),
            )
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
    """Endless s × size row numbers, drawn with replacement and moved to x's device in bulk."""
    streams = [generator(seed, purpose) for seed in seeds]
    while True:
        draws = [torch.randint(len(x), (_STEPS_PER_DRAW, size), generator=s) for s in streams]
        yield from torch.stack(draws, 1).to(x.device)


def take(x: Rows, rows: Tensor) -> Tensor:
    """x[rows], several times faster on the CPU."""
    return x.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def unlabelled_batches(
    data: TrainingData, recipe: Recipe, seeds: Sequence[int], method: str
) -> Iterator[Tensor]:
    x = data.unlabelled
    if x is None:
        raise ValueError(f"{method} needs shifted inputs: set `unlabelled` in TrainingData.")
    return (take(x, rows) for rows in row_batches(x, recipe.batch_size, seeds, "unlabelled"))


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
