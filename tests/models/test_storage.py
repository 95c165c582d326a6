"""A model that a method has wrapped or changed comes back from its file as the same function."""

import copy

import pytest
import torch
from torch import nn

from biaslab.models import Classifier
from biaslab.models._storage import load_model, model_bytes, require_faithful

X = torch.randn(5, 4, generator=torch.Generator().manual_seed(0))


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Tempered(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model, self.temperature, self.shift = model, 2.5, torch.tensor([1.0, 2.0])
        self.gain = nn.Parameter(torch.tensor(3.0))
        self.register_buffer("scale", torch.tensor(7.0), persistent=False)

    def forward(self, x):
        return self.gain * self.scale * self.model(x) / self.temperature + self.shift


class Shift(nn.Module):
    def __init__(self, by):
        super().__init__()
        self.by = torch.full((3,), by)

    def forward(self, x):
        return x + self.by


def base():
    layers = [
        nn.Linear(4, 3),
        nn.LeakyReLU(0.1),
        Apply(lambda x: x + 1),
        Apply(lambda x: x * x),
        Shift(1),
    ]
    return Classifier(nn.Sequential(*layers), nn.Linear(3, 2))


def with_layer(model, index, layer):
    model.featurizer[index] = layer
    return model


def twice(model):
    tanh = nn.Tanh()
    return nn.Sequential(tanh, model, tanh, nn.Linear(2, 2, bias=False), nn.BatchNorm1d(2))


def stored(model, tmp_path):
    (tmp_path / "model").write_bytes(model_bytes(model.eval(), base()))
    return load_model(tmp_path / "model", base())


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model,
        Tempered,
        twice,
        lambda model: with_layer(model, 1, nn.LeakyReLU(0.9)),
        lambda model: with_layer(model, 4, Shift(5)),
        lambda model: with_layer(model, 2, copy.deepcopy(model.featurizer[3])),
    ],
)
def test_it_comes_back_the_same(change, tmp_path):
    model = change(base())
    assert torch.equal(stored(model, tmp_path)(X), model(X))


def test_what_a_file_cannot_hold_is_refused(tmp_path):
    class Local(nn.Identity):
        pass

    with pytest.raises(ValueError, match="Apply holds `function`"):
        stored(with_layer(base(), 2, Apply(lambda x: -x)), tmp_path)
    with pytest.raises(ValueError, match="Local is defined inside a function"):
        stored(Local(), tmp_path)
    (hooked := base()).head.register_forward_hook(lambda _, x, output: output + 1)
    with pytest.raises(ValueError, match="predicts otherwise"):
        require_faithful(hooked, stored(hooked, tmp_path), X)
