"""Each method against a plain loop with torch's own modules, optimiser and losses."""

import math
from dataclasses import replace

import pytest
import torch
from algorithms import METHODS, RECIPE, make_data
from torch.nn import functional as F

from biaslab import methods
from biaslab.methods._backprop import Backprop
from biaslab.methods._sgd import row_batches
from biaslab.models import Network
from biaslab.models._random import generator


def probabilities(logits):
    if logits.shape[1] > 1:
        return logits.softmax(1)
    return torch.cat([1 - logits.sigmoid(), logits.sigmoid()], 1)


def entropy_loss(logits, y):
    if logits.shape[1] > 1:
        return F.cross_entropy(logits, y)
    return F.binary_cross_entropy_with_logits(logits[:, 0], y.double())


def plain_loop(data, loss, *, recipe=RECIPE, member=0, heads=1):
    outputs = heads * (data.classes if data.classes > 2 else 1)
    start = Network.initial("rich", inputs=5, width=8, outputs=outputs, seed=7, member=member)
    w, b, a = (p.detach().double().requires_grad_() for p in start.parameters())
    optimiser = torch.optim.SGD(
        [w, b, a], recipe.learning_rate, momentum=0.9, weight_decay=recipe.weight_decay
    )
    rates = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda t: (t + 1) / 4 if t < 4 else math.cos(math.pi * (t - 4) / 32) ** 2
    )

    def f(x):
        return F.linear(F.relu(F.linear(x, w, b)), a) / 8

    batches = row_batches(data.x, 16, [7], f"batches of member {member}")
    shifted = row_batches(data.unlabelled, 16, [7], "unlabelled")
    for _ in range(20):
        rows = next(batches)[0]
        optimiser.zero_grad()
        loss(f, data.x[rows], data.y[rows], data.unlabelled[next(shifted)[0]]).backward()
        optimiser.step()
        rates.step()
    return f


def erm_loss(f, x, y, _):
    return entropy_loss(f(x), y)


def reference(name, data):
    """The function of the method's last member."""
    first = plain_loop(data, erm_loss)
    if name == "independent":
        return plain_loop(data, erm_loss, member=1)
    if name == "more_decay":
        return plain_loop(data, erm_loss, recipe=replace(RECIPE, weight_decay=0.1))
    if name == "spectral_decoupling":
        return plain_loop(
            data,
            lambda f, x, y, _: entropy_loss(f(x), y) + 0.1 * (f(x) ** 2).mean(),
            recipe=replace(RECIPE, weight_decay=0),
        )
    if name == "own loss":
        return plain_loop(data, lambda f, x, y, _: ((f(x) - 1) ** 2).mean())
    if name == "noise":
        stream, sigma = generator(7, "augmentation"), 2 * data.x.numpy().var(0).mean() ** 0.5

        def noisy(f, x, y, _):
            return entropy_loss(f(x + sigma * torch.randn(16, 5, generator=stream).double()), y)

        return plain_loop(data, noisy)
    if name == "orthop":
        weight = methods.train_erm(data, RECIPE, [7])[0].model.members[0].weight.detach()
        q = torch.linalg.eigh(weight.T @ weight).eigenvectors[:, -1:]
        outside = torch.eye(5) - q @ q.T
        second = plain_loop(data, lambda f, x, y, _: entropy_loss(f(x @ outside), y), member=1)
        return lambda x: second(x @ outside)
    if name == "dbat":

        def disagree(f, x, y, u):
            p, top = probabilities(first(u)).detach().max(1)
            q = probabilities(f(u))[range(16), top]
            return entropy_loss(f(x), y) - 0.1 * torch.log(p + q - 2 * p * q + 1e-7).mean()

        return plain_loop(data, disagree, member=1)
    if name == "divdis":

        def diversify(f, x, y, u):
            p, q = (probabilities(head) for head in f(u).chunk(2, 1))
            joint = torch.einsum("na,nb->ab", p, q) / 16
            information = (joint * (joint / torch.outer(p.mean(0), q.mean(0))).log()).sum()
            source = torch.cat([probabilities(h) for h in f(x).chunk(2, 1)]).mean(0).detach()
            drift = sum(F.kl_div(source.log(), h.mean(0), reduction="sum") for h in (p, q)) / 2
            return sum(entropy_loss(h, y) for h in f(x).chunk(2, 1)) + 10 * information + drift

        both = plain_loop(data, diversify, heads=2)
        return lambda x: both(x).chunk(2, 1)[1]
    return first


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", METHODS)
def test_a_seed_in_a_batch_trains_as_a_plain_loop_would(name, classes):
    data = make_data(classes)
    _, fit, _ = METHODS[name](data, RECIPE, [3, 7, 1])
    assert torch.allclose(fit.model.members[-1](data.x), reference(name, data)(data.x), atol=1e-8)


def test_snapshots_run_from_the_start_to_the_trained_weights():
    (fit,) = methods.train_erm(make_data(), RECIPE, [0], snapshots=3)
    assert list(fit.snapshots) == [0, 5, 20]
    start = Network.initial("rich", inputs=5, width=8, outputs=3, seed=0)
    assert torch.equal(fit.snapshots[0], start.weight.double())
    assert torch.equal(fit.snapshots[20], fit.model.members[0].weight)


def test_a_centred_network_takes_raw_inputs():
    data, recipe = make_data(), replace(RECIPE, centre=True, momentum=0)
    (near,) = methods.train_erm(data, recipe, [0])
    (far,) = methods.train_erm(replace(data, x=data.x + 100), recipe, [0])
    assert torch.allclose(near.model(data.x), far.model(data.x + 100))


def test_divergence_is_an_error_that_names_the_fix():
    with pytest.raises(ValueError, match="Lower learning_rate"):
        methods.train_erm(make_data(), replace(RECIPE, learning_rate=1e200), [0])


@pytest.mark.parametrize("name", ["dbat", "divdis"])
def test_methods_that_need_shifted_inputs_say_so(name):
    with pytest.raises(ValueError, match="needs shifted inputs"):
        METHODS[name](replace(make_data(), unlabelled=None), RECIPE, [0])


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("regime", ["rich", "lazy", "linear"])
def test_the_written_out_gradients_are_autograds(regime, outputs):
    stream = torch.Generator().manual_seed(0)
    x, centre, removed, slopes = (
        torch.randn(2, *shape, generator=stream, dtype=torch.float64)
        for shape in [(9, 5), (5,), (5, 2), (outputs, 9)]
    )
    shape = {"inputs": 5, "width": 4, "outputs": outputs}
    network = Network.stack([Network.initial(regime, seed=s, **shape) for s in (0, 1)]).double()
    network.centre, network.removed = centre, torch.linalg.qr(removed).Q
    logits, parameters = network(x).mT, list(network.parameters())
    gradients = torch.autograd.grad(logits, parameters, slopes)
    expected = [(p - gradient).detach() for p, gradient in zip(parameters, gradients, strict=True)]
    backprop = Backprop(network)
    torch.testing.assert_close(backprop.forward(x.clone()), logits.detach())
    backprop.backward(slopes, 0)
    backprop.move(1, 0)
    torch.testing.assert_close([p.detach() for p in network.parameters()], expected)
