"""What the training loops show while they run."""

from functools import partial

import numpy as np
import pytest
import torch
from algorithms import DESCENTS, DIAGONAL, FLOWS, REFINERS, SGD, make_rows, network

from biaslab import methods
from biaslab.methods import Descent, Flow


def test_each_member_and_seed_shows_its_loss(curves):
    train = partial(methods.train_independent, rows=make_rows(), schedule=SGD)
    _, trained = methods.together(partial(train, network(seed), seed=seed) for seed in (3, 7))
    for phase, losses in zip(("erm", "member 1"), trained.losses.chunk(2), strict=True):
        assert curves[f"train_loss/{phase}/1"] == list(enumerate(losses.tolist(), 1))


@pytest.mark.parametrize("refine", REFINERS)
def test_refinement_shows_its_loss(refine, curves):
    data = make_rows()
    refine(lambda x: x[:, :3], data.x, torch.eye(5, 2).double(), y=data.y, steps=3)
    assert [step for step, _ in curves["refinement_loss"]] == [1, 2, 3]


@pytest.mark.parametrize("name", DESCENTS)
def test_a_descent_shows_one_curve(name, curves):
    DESCENTS[name](Descent(0.01, 10, keep=2))
    assert list(curves) == ["median_loss"]
    assert [step for step, value in curves["median_loss"] if value > 0] == [5, 10]


def test_that_curve_is_the_median_over_the_batch(curves):
    runs = methods.diagonal_sgd(DIAGONAL, Descent(0.01, 100), seed=[0, 1, 2])
    thetas = [run.final[0] ** 2 - run.final[1] ** 2 for run in runs]
    losses = [np.mean((DIAGONAL.x @ theta - DIAGONAL.y) ** 2) / 2 for theta in thetas]
    assert curves["median_loss"][-1] == (100, pytest.approx(np.median(losses)))


@pytest.mark.parametrize("backend", ["compiled", "torch"])
def test_a_flow_shows_the_time_that_it_has_reached(backend, curves):
    FLOWS["gradient flow"](Flow(2, keep=4, backend=backend))
    assert curves["flow_time"][-1][1] == 2
