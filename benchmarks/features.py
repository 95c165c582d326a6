"""Two rounds of iFeAT at width 256, and then eight heads, on 10,500 rows of ColoredMNIST-025.

A step here is a fiftieth of the authors' recipe: 3 steps for each round, and 10 for each head.
"""

import copy
from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from benchmarks.case import Case, Side, require_same
from biaslab.data import colored_mnist
from biaslab.methods import (
    LabelledRows,
    Objective,
    Schedule,
    apply_in_batches,
    train_heads,
    train_ifeat,
)
from biaslab.models import mlp_classifier
from biaslab.models.heads import fresh_head

ROUND, HEAD, RATE, L2, RETENTION = 3, 10, 1e-3, 1e-3, 0.01
HEADS = list(product(("irmv1", "vrex"), (1e2, 1e3, 1e4, 1e5)))
_COMPARED_ROWS = 500


@cache
def _rows() -> LabelledRows:
    """The bundled training digits, coloured three times."""
    splits = [colored_mnist(seed=seed).splits["train"] for seed in range(3)]
    x, y, environment = (
        np.concatenate([getattr(split, name) for split in splits])
        for name in ("x", "y", "environment")
    )
    return LabelledRows(torch.from_numpy(x), y, environment)


@torch.no_grad()
def ours(steps: int) -> np.ndarray:
    rows = _rows()
    rounds, heads = (Schedule(steps=n * steps, learning_rate=RATE, l2=L2) for n in (ROUND, HEAD))
    model = train_ifeat(mlp_classifier(392), rows, rounds, retention=RETENTION)[-1].model
    sweep = train_heads(model, rows, heads, [Objective(*each) for each in HEADS])
    return sweep.logits(apply_in_batches(model.featurizer, rows.x[:_COMPARED_ROWS]))[-1].numpy()


def baseline(steps: int) -> np.ndarray:
    rows, start = _rows(), mlp_classifier(392)
    x, y = (each.to(torch.get_default_dtype()) for each in (rows.x, rows.y[:, None]))
    body = nn.Sequential(nn.Linear(392, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU())
    body.load_state_dict(start.featurizer.state_dict())
    carried = _pretrain(body, start.head, x, y, ROUND * steps)
    assert rows.environment is not None
    masks, logits = [rows.environment == each for each in (0, 1)], []
    for name, strength in HEADS:
        head = copy.deepcopy(carried)
        optimiser = torch.optim.Adam(head.parameters(), RATE, weight_decay=2 * L2 / strength)
        for _ in range(HEAD * steps):
            with torch.no_grad():
                features = body(x)
            _step(optimiser, _penalised(name, strength, head(features), y, masks))
        logits.append(head(body(x[:_COMPARED_ROWS])).detach())
    return torch.stack(logits).numpy()


def _pretrain(body: nn.Module, first: nn.Module, x: Tensor, y: Tensor, steps: int) -> nn.Module:
    def adam(head: nn.Module) -> torch.optim.Adam:
        return torch.optim.Adam([*body.parameters(), *head.parameters()], RATE, weight_decay=2 * L2)

    optimiser = adam(first)
    for _ in range(steps):
        _step(optimiser, cross_entropy(first(body(x)), y))
    with torch.no_grad():
        wrong = ((first(body(x)) > 0) != y.bool())[:, 0]
    second = fresh_head(first, 0, "round 2 head")
    optimiser = adam(second)
    for _ in range(steps):
        features = body(x)
        losses = cross_entropy(second(features), y, reduction="none")
        retained = cross_entropy(first(features)[~wrong], y[~wrong])
        _step(optimiser, torch.maximum(losses.mean(), losses[wrong].mean()) + RETENTION * retained)
    second.load_state_dict({k: v + first.state_dict()[k] for k, v in second.state_dict().items()})
    return second


def _penalised(name: str, strength: float, z: Tensor, y: Tensor, masks: list[Tensor]) -> Tensor:
    risks = torch.stack([cross_entropy(z[mask], y[mask]) for mask in masks])
    if name == "vrex":
        return risks.sum() / strength + risks.var()
    slopes = torch.stack([((z.sigmoid() - y) * z)[mask].mean() for mask in masks])
    return risks.sum() / strength + slopes.square().mean()


def _step(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def check() -> None:
    """In float64, since in float32 a rounding error can switch a ReLU, and Adam enlarges that."""
    torch.set_default_dtype(torch.float64)
    try:
        require_same(ours(1), baseline(1))
    finally:
        torch.set_default_dtype(torch.float32)


CASE = Case("feat_recipe", Side(ours, 2), Side(baseline, 2), check, target=5, rounds=3)
