"""Methods, finders and metrics give from a matrix on disk what they give from a tensor."""

import pkgutil
from dataclasses import astuple

import numpy as np
import pytest
import torch

from biaslab.methods._registry import FINDERS, METHODS
from biaslab.methods.erm import train_erm
from biaslab.methods.subspaces import directions
from biaslab.methods.subspaces.rank import rank_curve
from biaslab.methods.training.recipe import Recipe, TrainingData
from biaslab.metrics.mixing import mixing_metrics
from biaslab.models import _stored_rows
from biaslab.models._noise import noise_unit
from biaslab.models._stored_rows import StoredRows

RECIPE = Recipe(width=8, steps=20, centre=True)
X = torch.randn(2500, 6, generator=torch.Generator().manual_seed(0)) * torch.arange(1, 7) + 3
Y = X[:, :3].argmax(1)


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for number, rows in enumerate(X.split([700, 0, 1, 1799])):
        np.save(folder / f"{number}.npy", rows.numpy())
    return sorted(folder.iterdir())


@pytest.fixture
def stored(shards, monkeypatch):
    """As if it were too large to stay in memory."""
    monkeypatch.setattr(_stored_rows, "_RESIDENT_BYTES", 0)
    return StoredRows(shards)


@pytest.fixture(scope="module")
def network():
    return train_erm(TrainingData(X, Y), RECIPE, [0])[0].model.members[0]


def test_rows_come_back_in_the_order_asked_for(shards, stored):
    index = np.r_[2499, 700, 0, 700, 699, 701, np.random.default_rng(0).integers(2500, size=200)]
    for rows in (stored, StoredRows(shards)):
        assert rows.shape == (2500, 6)
        assert torch.equal(rows.batch(index), X[index])
        assert rows.batch(index[:0]).shape == (0, 6)
    with pytest.raises(IndexError, match="0 to 2499"):
        stored.batch(np.array([2500]))


@pytest.mark.parametrize("name", METHODS)
def test_every_method(stored, name):
    method = pkgutil.resolve_name(METHODS[name].function)
    options = {"tolerance": 0.9, "max_rank": 2} if name == "orthop" else {}
    fits = [method(TrainingData(x, Y, x, Y, x), RECIPE, [0, 1], **options) for x in (stored, X)]
    for ours, expected in zip(*fits, strict=True):
        torch.testing.assert_close(ours.model(X), expected.model(X), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", FINDERS)
def test_every_finder(stored, network, name, monkeypatch):
    def projector(x):
        steps = {role: pkgutil.resolve_name(function) for role, function in FINDERS[name].items()}
        basis = steps["finder"](network, x, 2)
        if "refiner" in steps:
            basis = steps["refiner"](network, x, basis, y=Y, steps=3)
        return basis @ basis.T

    expected = projector(X)
    monkeypatch.setattr(directions, "_MOST_STACKED", 0)
    torch.testing.assert_close(projector(stored), expected, atol=1e-3, rtol=0)


def test_the_metrics(stored, network):
    basis = torch.eye(6)[:, :2]
    assert rank_curve(network, stored, basis) == rank_curve(network, X, basis)
    ours, expected = (mixing_metrics(network, x, basis, y=Y, pairs=500) for x in (stored, X))
    assert astuple(ours)[:8] == pytest.approx(astuple(expected)[:8])
    assert ours.different_label.p_pc == expected.different_label.p_pc
    assert float(noise_unit(stored)) == pytest.approx(np.sqrt(X.numpy().var(0).mean()))
