from itertools import product

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from sklearn.svm import SVC

from biaslab.models import Ensemble, Network, PointMassNTK, mlp_classifier, relu_ntk
from biaslab.models._stacking import Stack


def network(regime="rich", seed=0, inputs=6, width=5, outputs=3):
    return Network.initial(regime, inputs=inputs, width=width, outputs=outputs, seed=seed)


def test_rich_start_is_on_the_sphere_with_signs_for_a_readout():
    net = network(width=1000).requires_grad_(False)
    assert torch.allclose(net.weight.square().sum(1) + net.bias.square(), torch.ones(1000))
    assert set(net.readout.unique().tolist()) == {-1, 1}
    assert float(net.head.scale) == pytest.approx(1 / 1000)


def test_lazy_start_has_variances_one_over_d_and_one_over_m():
    net = network("lazy", inputs=50, width=4000).requires_grad_(False)
    assert float(net.weight.var()) == pytest.approx(1 / 50, rel=0.03)
    assert float(net.readout.var()) == pytest.approx(1 / 4000, rel=0.05)
    assert not net.bias.any()


@torch.no_grad()
def test_forward_is_the_documented_formula_alone_and_stacked():
    torch.manual_seed(0)
    nets, x = [network(seed=seed) for seed in range(3)], torch.randn(3, 7, 6)
    for net in nets:
        net.projection.centre = torch.randn(6)
        net.projection.removed = torch.linalg.qr(torch.randn(6, 2)).Q
    stacked = Stack([torch.nn.Sequential(net.featurizer, net.head) for net in nets])(x)
    for net, rows, together in zip(nets, x, stacked, strict=True):
        z = (rows - net.centre) @ (torch.eye(6) - net.removed @ net.removed.T)
        expected = torch.relu(z @ net.weight.T + net.bias) @ net.readout.T / 5
        assert torch.allclose(net(rows), expected, atol=1e-6)
        assert torch.allclose(together, expected, atol=1e-6)


def test_ensemble_averages_kept_members_and_survives_safetensors(tmp_path):
    torch.manual_seed(0)
    members, x = [network(seed=seed) for seed in range(12)], torch.randn(4, 6)
    members[11].projection.removed = torch.eye(6, 2)
    save_file(Ensemble(members, kept=2).to_tensors(), tmp_path / "model")
    loaded = Ensemble.from_tensors(load_file(tmp_path / "model"))
    assert torch.allclose(loaded(x), (members[0](x) + members[1](x)) / 2)
    assert all(torch.equal(a(x), b(x)) for a, b in zip(loaded.members, members, strict=True))


@pytest.mark.parametrize("make", [network, lambda seed: mlp_classifier(6, 3, width=4, seed=seed)])
def test_a_joined_ensemble_is_the_same_function(make):
    ensemble, x = Ensemble([make(seed=seed) for seed in range(3)], kept=2), torch.eye(6)
    assert torch.allclose(ensemble.joined()(x), ensemble(x), atol=1e-6)


def test_kernel_is_the_gradient_product_of_a_wide_network():
    net = network("lazy", inputs=3, width=400_000, outputs=1)
    a, b = torch.tensor([[1.0, 2.0, -0.5]]), torch.tensor([[0.3, -0.2, -2.0]])
    ga, gb = (torch.autograd.grad(net(x).sum(), [net.weight, net.readout]) for x in (a, b))
    # Rescaled to the parameterisation f = √(2/m) Σ a relu(w·x) with standard normal w and a.
    empirical = 2 * ((ga[0] * gb[0]).sum() + 3 / 400_000 * (ga[1] * gb[1]).sum())
    exact = relu_ntk(float(a @ b.T), float(a.norm() * b.norm()))
    assert float(empirical) == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize(
    ("dimension", "margin", "negative", "positive"),
    [
        (100, 7, -0.799, 0.850),
        (1000, 7, -0.423, 0.488),
        (100_000, 7, -0.189, 0.262),
        (100, 1, 0.146, 0.270),
    ],
)
def test_exact_ntk_values(dimension, margin, negative, positive):
    ntk = PointMassNTK(dimension, margin)
    assert ntk.logit(-margin, rest_positive=True) == pytest.approx(negative, abs=1e-3)
    assert ntk.logit(margin, rest_positive=False) == pytest.approx(positive, abs=1e-3)


def test_exact_ntk_is_the_svm_on_the_enumerated_population():
    x = np.array([[2, *signs, 1] for signs in product([-1, 1], repeat=5)] + [[-2, *[0] * 5, 1]])
    y = np.array([1] * 32 + [-1])
    mixed = np.array([[-2, 1, -1, 1, 1, -1, 1], [2, 0, 0, 0, 0, 0, 1]])

    def kernel(a, b):
        return relu_ntk(a @ b.T, np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1)))

    # Mirroring every point in feature space forces the SVM's intercept to zero.
    gram, across = kernel(x, x), kernel(mixed, x)
    svm = SVC(C=1e8, kernel="precomputed", tol=1e-9)
    svm.fit(np.block([[gram, -gram], [-gram, gram]]), np.concatenate([y, -y]))
    ntk = PointMassNTK(6, 2)
    ours = [ntk.logit(-2, rest_positive=True), ntk.logit(2, rest_positive=False)]
    assert ours == pytest.approx(svm.decision_function(np.hstack([across, -across])), abs=1e-4)
