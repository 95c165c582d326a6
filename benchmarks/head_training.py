"""ERM for eight seeds of a network with 100 hidden units, on batches of 128 rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import nn

from benchmarks.case import Case, Side, require_same
from biaslab.methods import Recipe, TrainingData, train_erm
from biaslab.methods._sgd import row_batches, schedule
from biaslab.models import Network

SEEDS, RECIPE = range(8), Recipe(regime="lazy", learning_rate=0.01)


@dataclass(frozen=True)
class Size:
    inputs: int
    classes: int
    steps: int
    target: float

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes


# The shapes of the simplicity study's synthetic data, and of its digits.
SIZES = {"head_training_small": Size(20, 2, 500, 5), "head_training": Size(784, 10, 200, 2)}


def random_data(rows: int, inputs: int, classes: int, device: str) -> TrainingData:
    x = torch.randn(rows, inputs, generator=torch.Generator().manual_seed(0))
    return TrainingData(x.to(device), x[:, :classes].argmax(1).to(device), classes=classes)


def ours(data: TrainingData, steps: int) -> np.ndarray:
    fits = train_erm(data, replace(RECIPE, steps=steps), SEEDS)
    return np.array([fit.model.members[0].weight.detach().cpu().numpy() for fit in fits])


def baseline(data: TrainingData, size: Size, steps: int) -> np.ndarray:
    recipe = replace(RECIPE, steps=steps)
    return np.array([_plain_loop(data, size, recipe, seed) for seed in SEEDS])


def _plain_loop(data: TrainingData, size: Size, recipe: Recipe, seed: int) -> np.ndarray:
    """From our start, and on our batches, which are drawn in bulk."""
    start = Network.initial(
        "lazy", inputs=size.inputs, width=recipe.width, outputs=size.outputs, seed=seed
    )
    first = nn.Linear(size.inputs, recipe.width)
    model = nn.Sequential(first, nn.ReLU(), nn.Linear(recipe.width, size.outputs, bias=False))
    nn.utils.vector_to_parameters(
        nn.utils.parameters_to_vector(start.parameters()).detach(), model.parameters()
    )
    model.to(data.x.device, data.x.dtype)
    optimiser = torch.optim.SGD(
        model.parameters(), recipe.learning_rate, recipe.momentum, weight_decay=recipe.weight_decay
    )
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, partial(schedule, recipe=recipe))
    is_binary = size.outputs == 1
    loss = nn.BCEWithLogitsLoss() if is_binary else nn.CrossEntropyLoss()
    y = data.y[:, None].to(data.x.dtype) if is_binary else data.y
    batches = row_batches(data.x, recipe.batch_size, [seed], "batches of member 0")
    for _ in range(recipe.steps):
        rows = next(batches)[0]
        optimiser.zero_grad()
        loss(model(data.x[rows]), y[rows]).backward()
        optimiser.step()
        rates.step()
    return first.weight.detach().cpu().numpy()


def check(data: TrainingData, size: Size) -> None:
    """Closely in float64. In float32, which is timed, a rounding error can switch a ReLU."""
    require_same(ours(data, 3), baseline(data, size, 3), 1e-6)
    exact = replace(data, x=data.x[torch.arange(len(data.x))].double())
    require_same(ours(exact, 20), baseline(exact, size, 20))


def case(name: str, device: str) -> Case:
    size = SIZES[name]
    data = random_data(3500, size.inputs, size.classes, device)
    # Two products with the first layer, and three with the readout.
    products = len(SEEDS) * RECIPE.batch_size * RECIPE.width * (2 * size.inputs + 3 * size.outputs)
    return Case(
        name,
        Side(partial(ours, data), size.steps),
        Side(partial(baseline, data, size), size.steps),
        partial(check, data, size),
        size.target,
        rounds=5,
        device=device,
        operations=2 * products,
    )
