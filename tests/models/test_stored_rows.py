"""Methods, finders and metrics give from a matrix on disk what they give from a tensor."""

from dataclasses import astuple, replace

import numpy as np
import pytest
import torch
from algorithms import OPTIONS, SGD

from biaslab import methods
from biaslab.methods.subspaces import directions
from biaslab.methods.subspaces.finders import FINDERS
from biaslab.methods.subspaces.rank import rank_curve
from biaslab.metrics.mixing import mixing_metrics
from biaslab.models import _stored_rows
from biaslab.models._noise import noise_unit
from biaslab.models._stored_rows import StoredRows
from biaslab.models.network import one_hidden_layer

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


def trained(name, x):
    rows = methods.LabelledRows(x, Y, X[:, 3] > 3, X[:, 4] > 3)
    options = {"tolerance": 0.9, "max_rank": 2} if name == "orthop" else OPTIONS.get(name, {})
    model, schedule = one_hidden_layer(6, 3, width=8), replace(SGD, learning_rate=0.05)
    return methods.train(name, model, rows, schedule, validation=rows, **options)[-1].model


@pytest.fixture(scope="module")
def network():
    return trained("erm", X)


def test_rows_come_back_in_the_order_asked_for(shards, stored):
    index = np.r_[2499, 700, 0, 700, 699, 701, np.random.default_rng(0).integers(2500, size=200)]
    for rows in (stored, StoredRows(shards)):
        assert rows.shape == (2500, 6)
        assert torch.equal(rows.batch(index), X[index])
        assert rows.batch(index[:0]).shape == (0, 6)
    with pytest.raises(IndexError, match="0 to 2499"):
        stored.batch(np.array([2500]))


@pytest.mark.parametrize("name", methods.available())
def test_every_method(stored, name):
    ours, expected = (trained(name, x)(X) for x in (stored, X))
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", FINDERS)
def test_every_finder(stored, network, name, monkeypatch):
    def projector(x):
        find, refine = FINDERS[name]
        basis = find(network, x, 2)
        basis = refine(network, x, basis, y=Y, steps=3) if refine else basis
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
