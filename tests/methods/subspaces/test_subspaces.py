from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import torch
from algorithms import REFINERS
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from biaslab import methods
from biaslab.metrics import mixing_metrics
from biaslab.models import Network
from biaslab.models._random import generator
from biaslab.models.heads import linear_from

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
    network.projection.centre = X[0].double()
    network.projection.removed = torch.linalg.qr(TRUE.double()).Q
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


ARRAY, DIRECTION = X[:400, :4].double().numpy(), np.array([[0.6], [0], [-0.8], [0]])
LABELS = (ARRAY @ DIRECTION)[:, 0] > 0
MODELS = {
    "module": lambda: torch.nn.Sequential(
        linear_from(torch.tensor(DIRECTION.T).float(), torch.zeros(1)), torch.nn.Dropout()
    ),
    "torch function": lambda: lambda x: x @ torch.tensor(DIRECTION),
    "numpy function": lambda: lambda x: np.tanh(np.asarray(x) @ DIRECTION),
    "logistic": lambda: LogisticRegression().fit(ARRAY, LABELS),
    "forest": lambda: RandomForestClassifier(30, random_state=0).fit(
        pd.DataFrame(ARRAY, columns=[*"abcd"]), LABELS
    ),
}


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, torch.tensor])
@pytest.mark.parametrize("name", MODELS)
def test_any_model_and_any_array_give_the_direction_that_decides(name, form):
    model, x = MODELS[name](), form(ARRAY)
    basis = methods.gradient_svd(model, x, 2)
    assert angle(basis[:, :1], torch.tensor(DIRECTION)) < (0.2 if name == "forest" else 0.1)
    assert methods.rank_curve(model, x, basis.numpy())[0] < 8
    measured = mixing_metrics(model, x, DIRECTION, y=LABELS)
    assert measured.p_perp_pc < 8 and measured.p_pc == pytest.approx(50, abs=5)
    for control in (methods.principal_components, methods.random_directions):
        assert control(model, x, 2).shape == (4, 2)


@pytest.mark.parametrize("name", ["module", "logistic"])
def test_weights_svd_reads_any_first_linear_layer(name):
    assert angle(methods.weights_svd(MODELS[name](), ARRAY, 1), torch.tensor(DIRECTION)) < 0.1


@pytest.mark.parametrize("refine", REFINERS)
def test_refiners_take_arrays_and_say_that_they_need_gradients(refine):
    start = np.array([[1.0], [0], [0], [0]])
    found = refine(MODELS["module"](), ARRAY, start, y=LABELS, learning_rate=0.03)
    assert angle(found, torch.tensor(DIRECTION)) < 0.1
    with pytest.raises(methods.NotApplicable, match="Only a torch model"):
        refine(MODELS["logistic"](), ARRAY, start, y=LABELS)


def test_images_count_as_flattened():
    images, pixel = X.view(-1, 3, 2, 2), torch.eye(12)[:, 5:6]

    def model(x):
        return x[:, 1, 0, 1]

    assert angle(methods.gradient_svd(model, images, 1), pixel) < 1e-6
    assert mixing_metrics(model, images, pixel).p_perp_pc == 0
    with pytest.raises(methods.NotApplicable, match="starts with a linear layer"):
        methods.weights_svd(torch.nn.Conv2d(3, 1, 2), images, 1)
