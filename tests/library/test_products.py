import pytest
import torch

from biaslab.methods import _products


@pytest.fixture(params=["torch", "oneDNN"])
def add_product(request, monkeypatch):
    if request.param == "oneDNN" and not _products.has_onednn():
        pytest.skip("needs a torch with oneDNN")
    monkeypatch.setattr(_products, "_prefers_onednn", lambda: request.param == "oneDNN")
    return _products.add_product


def normal(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def test_a_layer_fills_an_empty_buffer(add_product):
    weight, x, bias, out = normal(3, 99, 401), normal(3, 65, 401), normal(3, 99, 1), torch.empty(0)
    add_product(out, weight, x.mT, bias)
    assert torch.allclose(out.double(), weight.double() @ x.double().mT + bias, atol=1e-3)


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_a_velocity_is_updated_within_its_flat_tensor(add_product, momentum):
    slopes, x, flat = normal(3, 99, 65), normal(3, 65, 401), normal(5 + 3 * 99 * 401)
    expected, velocity = flat.double(), flat[5:].view(3, 99, 401)
    expected[5:] = (momentum * velocity + slopes.double() @ x.double()).flatten()
    add_product(velocity, slopes, x, velocity, momentum)
    assert torch.allclose(flat.double(), expected, atol=1e-3)
