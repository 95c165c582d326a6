"""ERM for eight seeds of a network with 100 hidden units, on batches of 128 rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import nn

from benchmarks.case import Case, Side, require_same
from biaslab.methods import LabelledRows, Schedule, together, train_unbalanced
from biaslab.methods.training.optimiser import rate_share
from biaslab.methods.training.sampler import PooledRows
from biaslab.models import Network
from biaslab.models.network import one_hidden_layer

SEEDS, WIDTH, BATCH_SIZE, RATE, DECAY = range(8), 100, 128, 0.01, 1e-4
SCHEDULE = Schedule(
    steps=1,
    learning_rate=RATE,
    l2=DECAY / 2,
    batch_size=BATCH_SIZE,
    optimiser="sgd",
    warmup=0.05,
    decay="cosine",
)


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


def random_data(rows: int, inputs: int, classes: int, device: str) -> LabelledRows:
    x = torch.randn(rows, inputs, generator=torch.Generator().manual_seed(0))
    return LabelledRows(x.to(device), x[:, :classes].argmax(1))


def ours(data: LabelledRows, steps: int, seeds: Sequence[int] | None = None) -> np.ndarray:
    train = partial(train_unbalanced, rows=data, validation=None)
    schedule = replace(SCHEDULE, steps=steps)
    found = together(
        partial(train, _start(data, seed), schedule=schedule, seed=seed) for seed in seeds or SEEDS
    )
    return np.array([trained.model.weight.detach().cpu().numpy() for (trained,) in found])


def baseline(data: LabelledRows, size: Size, steps: int) -> np.ndarray:
    return np.array([_plain_loop(data, size, steps, seed) for seed in SEEDS])


def _start(data: LabelledRows, seed: int) -> Network:
    shape = (data.x.shape[1], int(data.y.max()) + 1)
    return one_hidden_layer(*shape, regime="lazy", width=WIDTH, seed=seed).to(data.x)


def _plain_loop(data: LabelledRows, size: Size, steps: int, seed: int) -> np.ndarray:
    """From our start, and on our batches, which are drawn in bulk."""
    start, device = _start(data, seed), data.x.device
    first = nn.Linear(size.inputs, WIDTH)
    model = nn.Sequential(first, nn.ReLU(), nn.Linear(WIDTH, size.outputs, bias=False))
    nn.utils.vector_to_parameters(
        nn.utils.parameters_to_vector(start.parameters()).detach(), model.parameters()
    )
    optimiser = torch.optim.SGD(model.parameters(), RATE, 0.9, weight_decay=DECAY)
    shares = partial(rate_share, replace(SCHEDULE, steps=steps))
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, shares)
    is_binary = size.outputs == 1
    loss = nn.BCEWithLogitsLoss() if is_binary else nn.CrossEntropyLoss()
    y = data.y[:, None].to(data.x) if is_binary else data.y.to(device)
    batches = PooledRows(torch.arange(len(y)), BATCH_SIZE, seed, "batches of member 0")
    for rows in torch.stack([batches(step) for step in range(steps)]).to(device):
        optimiser.zero_grad()
        loss(model(data.x[rows]), y[rows]).backward()
        optimiser.step()
        rates.step()
    return first.weight.detach().cpu().numpy()


def check(data: LabelledRows, size: Size) -> None:
    """Closely in float64. In float32, which is timed, a rounding error can switch a ReLU."""
    require_same(ours(data, 3), baseline(data, size, 3), 1e-6)
    exact = data.with_x(data.x.double())
    require_same(ours(exact, 20), baseline(exact, size, 20))


def case(name: str, device: str) -> Case:
    size = SIZES[name]
    data = random_data(3500, size.inputs, size.classes, device)
    # Two products with the first layer, and three with the readout.
    products = len(SEEDS) * BATCH_SIZE * WIDTH * (2 * size.inputs + 3 * size.outputs)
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
