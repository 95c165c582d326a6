from dataclasses import astuple, replace

import numpy as np
import pytest
import torch
from algorithms import REFINERS
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

from biaslab import methods
from biaslab.data import independent_features
from biaslab.methods import Recipe, TrainingData, train_orthop
from biaslab.metrics import mixing_metrics
from biaslab.models import Network
from biaslab.models._random import generator

STREAM = torch.Generator().manual_seed(0)
X = torch.randn(1500, 12, generator=STREAM)
TRUE = torch.linalg.qr(torch.randn(12, 2, generator=STREAM)).Q


def two_direction_model(x):
    a, b = (x @ TRUE).T
    return 3 * torch.stack([a, b.tanh(), -a - b], 1)


def angle(a, b):
    return subspace_angles(a.numpy(), b.numpy()).max()


@pytest.mark.parametrize("rows", [3, 1000])
def test_gradient_svd_finds_a_nonlinear_models_subspace_and_ignores_common_logits(rows):
    def model(x):
        return two_direction_model(x) + 50 * x[:, :1]

    with torch.no_grad():
        assert angle(methods.gradient_svd(model, X, 2, rows=rows), TRUE) < 1e-3


def test_weights_svd_orders_directions_by_singular_value():
    layer = torch.nn.Linear(12, 2)
    layer.weight.data = torch.diag(torch.tensor([1.0, 5.0])) @ TRUE.T
    found = methods.weights_svd(layer, X, 2)
    assert torch.allclose((found.T @ TRUE).abs(), 1 - torch.eye(2), atol=1e-5)


def test_controls():
    x = X * torch.arange(1, 13) ** 2 + 500
    expected = PCA(3).fit(x.double().numpy()).components_
    found = methods.principal_components(None, x, 3).numpy()
    assert np.allclose(np.abs(expected @ found), np.eye(3), atol=1e-3)
    draws = [methods.random_directions(None, X, 3, seed=seed) for seed in range(300)]
    assert torch.allclose(draws[0].T @ draws[0], torch.eye(3), atol=1e-5)
    mean_projector = torch.stack([q @ q.T for q in draws]).mean(0)
    assert torch.allclose(mean_projector, torch.eye(12) * 3 / 12, atol=0.04)


@pytest.mark.parametrize("refine", [methods.refine_by_mixing, methods.refine_by_labels])
def test_refinement_recovers_the_subspace_from_a_random_start(refine):
    start, y = methods.random_directions(None, X, 2), two_direction_model(X).argmax(1)
    found = refine(two_direction_model, X, start, y=y, steps=300, learning_rate=0.03)
    assert angle(start, TRUE) > 1
    assert angle(found, TRUE) < 0.03
    assert torch.allclose(found.T @ found, torch.eye(2), atol=1e-5)


def test_the_rank_curve_is_p_perp_pc_at_each_rank():
    directions = methods.gradient_svd(two_direction_model, X, 4)
    curve = methods.rank_curve(two_direction_model, X, directions, pairs=900, seed=3)
    expected = [
        mixing_metrics(two_direction_model, X, directions[:, :k], pairs=900, seed=3).p_perp_pc
        for k in range(1, 5)
    ]
    assert curve == pytest.approx(expected)
    assert methods.choose_rank(curve) == 2
    assert methods.choose_rank([30, 2, 1]) == 2
    assert methods.choose_rank([30, 2.1]) is None


def test_a_network_is_spliced_in_its_first_layer_as_any_model_is_in_its_inputs():
    network = Network.initial("lazy", inputs=12, width=7, outputs=3, seed=0).double()
    network.centre, network.removed = X[0].double(), torch.linalg.qr(TRUE.double()).Q
    x, y = X.double(), X[:, :3].argmax(1)
    basis = methods.random_directions(None, x, 3)

    def results(model):
        directions = methods.gradient_svd(model, x, 3)
        return [
            directions @ directions.T,
            methods.rank_curve(model, x, basis),
            astuple(mixing_metrics(model, x, basis))[:7],
            *(refine(model, x, basis, y=y, steps=5) for refine in REFINERS),
        ]

    torch.testing.assert_close(results(network), results(lambda rows: network(rows)))


def test_refinement_takes_the_steps_of_torchs_adam():
    x, start = X.double(), methods.random_directions(None, X.double(), 2)

    def model(rows):
        return rows[:, :3].tanh()

    free = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([free], 0.003)
    rates = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 9)
    for first, second in x[torch.randint(1500, (9, 2, 128), generator=generator(0, "refinement"))]:
        q = torch.linalg.qr(free).Q
        change = model(second + (first - second) @ q @ q.T) - model(first)
        optimiser.zero_grad()
        (change.square().mean() / model(x).square().mean()).backward()
        optimiser.step()
        rates.step()
    found = methods.refine_by_mixing(model, x, start, steps=9)
    torch.testing.assert_close(found, torch.linalg.qr(free.detach()).Q)


def ifm(dimension):
    splits = independent_features(dimension=dimension, rows=400).splits
    arrays = [array for name in ("train", "val") for array in (splits[name].x, splits[name].y)]
    return TrainingData(*map(torch.from_numpy, arrays))


RECIPE = Recipe(width=30, learning_rate=3, weight_decay=3e-4, steps=400)


def test_each_orthop_member_is_blind_to_all_its_elders_directions():
    data = ifm(8)
    (fit,) = train_orthop(data, RECIPE, [0], members=4, rank=2)
    members = fit.model.members
    assert [member.removed.shape[1] for member in members[1:]] == [2, 4, 6]
    for index, member in enumerate(members):
        for elder in members[:index]:
            push = 5 * methods.weights_svd(elder, data.x, 2).sum(1)
            assert torch.allclose(member(data.x + push), member(data.x), atol=1e-3)
            assert not torch.allclose(elder(data.x + push), elder(data.x), atol=0.1)


def test_orthop_finds_the_rank_and_stops_when_no_useful_feature_is_left():
    data = ifm(2)
    noise = torch.randn(2400, 3, generator=torch.Generator().manual_seed(0)) / 10
    data = replace(
        data, x=torch.cat([data.x, noise[:400]], 1), val_x=torch.cat([data.val_x, noise[400:]], 1)
    )
    for fit in train_orthop(data, RECIPE, [0, 1], members=5, tolerance=0.1):
        assert (len(fit.model.members), fit.model.kept) == (3, 2)
        assert fit.model.members[1].removed.shape[1] == 1
        assert "Member 2 has validation accuracy" in fit.stopped


def test_orthop_stops_before_removing_every_direction():
    (fit,) = train_orthop(ifm(2), replace(RECIPE, steps=20), [0], members=5, rank=1)
    assert len(fit.model.members) == fit.model.kept == 2
    assert "No direction is left" in fit.stopped


def test_seeds_that_remove_different_ranks_still_train_as_if_alone():
    def finder(model, x, rank, *, seed=0):
        return torch.eye(8, 1 + 2 * seed)

    data, recipe = ifm(8), replace(RECIPE, steps=20)
    together = train_orthop(data, recipe, [0, 1], rank=3, finder=finder)[0].model
    alone = train_orthop(data, recipe, [0], rank=3, finder=finder)[0].model
    assert together.members[1].removed.shape == (8, 1)
    assert torch.allclose(together(data.x), alone(data.x), atol=1e-5)
