"""What the training loops show while they run."""

import numpy as np
import pytest
import torch
from algorithms import DESCENTS, DIAGONAL, FLOWS, METHODS, RECIPE, REFINERS, make_data

from biaslab import methods
from biaslab.methods import Descent, Flow


@pytest.mark.parametrize("name", METHODS)
def test_each_member_and_seed_shows_its_loss(name, curves):
    _, fit = METHODS[name](make_data(), RECIPE, [3, 7])
    for member, losses in fit.losses.items():
        assert curves[f"train_loss/member_{member}/1"] == list(enumerate(losses.tolist(), 1))


@pytest.mark.parametrize("refine", REFINERS)
def test_refinement_shows_its_loss(refine, curves):
    data = make_data()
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
