"""Each penalty against its definition through autograd, and training against plain loops."""

import copy

import pytest
import torch
from shortcut import adam, cross_entropy, flat, predicted, shortcut_rows, small_model, squared_norm
from torch import nn
from torch.testing import assert_close

from biaslab.methods import (
    LabelledRows,
    Monitor,
    NotApplicable,
    Objective,
    Schedule,
    ood_penalty,
    train_heads,
    train_objective,
)
from biaslab.models import Classifier, linear_classifier, mlp_classifier

PENALTIES = ["irmv1", "vrex", "irmx", "ib_irm", "clove", "iga", "fishr"]
GRID = [Objective(), Objective("group_dro", 0.3), Objective("group_dro", 2)]
GRID += [Objective(name, strength, anneal_steps=2) for name in PENALTIES for strength in (0.5, 300)]


def gradient(value, parameters):
    parts = torch.autograd.grad(value, list(parameters), create_graph=True, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


def spread(vectors):
    vectors = torch.stack(vectors)
    return (vectors - vectors.mean(0)).square().sum()


def calibration(logits, y):
    both = logits if logits.shape[1] > 1 else torch.cat([0 * logits, logits], 1)
    p = both.softmax(1).amax(1)
    gaps = (predicted(logits) == y).double() - p
    return (gaps[:, None] * gaps * (-(p[:, None] - p).abs() / 0.4).exp()).mean()


def by_definition(name, model, rows):
    parts = [(rows.x[rows.environment == e], rows.y[rows.environment == e]) for e in range(3)]
    risks = [cross_entropy(model(x), y).mean() for x, y in parts]
    if name == "irmv1":
        one = torch.ones((), dtype=torch.float64, requires_grad=True)
        slopes = [gradient(cross_entropy(one * model(x), y).mean(), [one]) for x, y in parts]
        return torch.cat(slopes).square().mean()
    if name == "vrex":
        return spread(risks) / 2
    if name == "irmx":
        return by_definition("irmv1", model, rows) + by_definition("vrex", model, rows)
    if name == "ib_irm":
        variance = sum(model.featurizer(x).var(0).mean() for x, _ in parts) / 3
        return by_definition("irmv1", model, rows) + 1e-3 * variance
    if name == "clove":
        return sum(calibration(model(x), y) for x, y in parts)
    if name == "iga":
        return spread([gradient(risk, model.parameters()) for risk in risks])
    by_row = [
        torch.stack(
            [gradient(loss, model.head.parameters()) for loss in cross_entropy(model(x), y)]
        )
        for x, y in parts
    ]
    return spread([each.square().mean(0) for each in by_row])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", PENALTIES)
def test_a_penalty_and_its_gradient_match_the_definition(name, classes):
    rows, model = shortcut_rows(40, classes), small_model(classes)
    ours, reference = ood_penalty(name, model, rows), by_definition(name, model, rows)
    assert reference > 1e-5
    assert_close(ours, reference)
    assert_close(gradient(ours, model.parameters()), gradient(reference, model.parameters()))


def test_fishr_takes_a_head_that_is_not_linear():
    rows, model = shortcut_rows(30), small_model()
    model.head = nn.Sequential(nn.Tanh(), model.head)
    assert_close(ood_penalty("fishr", model, rows), by_definition("fishr", model, rows))


def test_vrex_and_irmv1_by_hand():
    model = linear_classifier(1).double()
    nn.init.ones_(model.head.weight)
    z = torch.tensor(3.0, dtype=torch.float64).log()
    rows = LabelledRows(torch.stack([z, z])[:, None], [1, 0], [0, 1])
    # The risks are ln(4/3) and ln 4, and the slopes −z/4 and 3z/4.
    assert_close(ood_penalty("vrex", model, rows), z**2 / 2)
    assert_close(ood_penalty("irmv1", model, rows), 5 * z**2 / 16)


@pytest.mark.parametrize("name", ["erm", "irmv1", "iga", "group_dro"])
def test_training_follows_a_plain_loop(name):
    rows, start = shortcut_rows(classes=3), small_model(3)
    strength, model, weights = (
        0.7 if name == "group_dro" else 50,
        copy.deepcopy(start),
        torch.ones(3),
    )

    def loss(step):
        nonlocal weights
        losses, decay = (
            cross_entropy(model(rows.x), rows.y),
            0.01 * squared_norm(model.parameters()),
        )
        risks = torch.stack([losses[rows.environment == e].mean() for e in range(3)])
        if name == "erm":
            return losses.mean() + decay
        if name == "group_dro":
            weights = weights * (strength * risks.detach()).exp()
            return weights / weights.sum() @ risks + decay
        factor = 1 if step < 3 else strength
        return (risks.sum() + decay + factor * by_definition(name, model, rows)) / factor

    adam(model.parameters(), loss, 6, 0.05)
    schedule = Schedule(steps=6, learning_rate=0.05, l2=0.01)
    trained = train_objective(start, rows, schedule, Objective(name, strength, anneal_steps=3))
    assert_close(flat(trained.model), flat(model))
    assert_close(flat(start), flat(small_model(3)), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("classes", "optimiser", "bias"),
    [(2, "adam", True), (2, "adam", False), (2, "sgd", True), (3, "adam", True)],
)
def test_each_head_of_a_sweep_ends_where_it_would_alone(classes, optimiser, bias):
    """The first two cases take the closed-form gradients, and a head alone takes autograd's."""
    rows, model = shortcut_rows(classes=classes), small_model(classes)
    if not bias:
        model.head.register_parameter("bias", None)
    schedule = Schedule(steps=6, learning_rate=0.05, l2=0.01, optimiser=optimiser)
    sweep = train_heads(model, rows, schedule, GRID, monitor=Monitor(snapshots=[0, 4]))
    assert sweep.steps == [0, 4, 6]
    for index, objective in enumerate(GRID):
        alone = train_objective(model, rows, schedule, objective, frozen=True).model
        assert_close(sweep.model(index)(rows.x), alone(rows.x), msg=str(objective))
        assert_close(sweep.model(index, 0)(rows.x), model(rows.x))


def test_a_sweep_computes_features_once_and_a_step_takes_one_forward_pass():
    rows, model, seen = shortcut_rows(), small_model(), []
    model.featurizer.register_forward_hook(lambda _, inputs, output: seen.append(len(output)))
    train_heads(model, rows, Schedule(steps=5), GRID)
    assert seen == [len(rows)]
    for name in PENALTIES:
        seen.clear()
        train_objective(model, rows, Schedule(steps=5), Objective(name))
        assert seen == [len(rows)] * 5


def test_a_minibatch_holds_each_environment_equally_and_depends_on_the_seed():
    environment = torch.tensor([0] * 95 + [1] * 5)
    rows = LabelledRows(environment[:, None].float(), torch.arange(100) % 2, environment)
    model, seen = linear_classifier(1), []
    model.featurizer.register_forward_hook(lambda _, inputs, output: seen.append(output.sum()))
    schedule, objective = Schedule(steps=4, batch_size=12), Objective("irmv1")
    first, again, other = (
        flat(train_objective(model, rows, schedule, objective, seed=seed).model)
        for seed in (0, 0, 1)
    )
    assert seen == [6] * 12
    assert torch.equal(first, again) and not torch.equal(first, other)


@pytest.mark.parametrize("name", ["erm", "iga"])
def test_skipping_the_zeros_of_sparse_inputs_changes_no_step(name, monkeypatch):
    stream, calls = torch.Generator().manual_seed(0), []
    x = torch.rand(2500, 50, generator=stream, dtype=torch.float64)
    x = torch.where(x < 0.1, 10 * x, 0)
    x[7], x[:, -1] = 0, 0
    rows = LabelledRows(x, x[:, :25].sum(1) > 1.2, torch.arange(2500) % 2)
    sparse = mlp_classifier(50, width=4, depth=1).double()
    dense = Classifier(nn.Sequential(nn.Linear(50, 4), nn.ReLU()), sparse.head).double()
    dense.load_state_dict(sparse.state_dict())
    bag = nn.functional.embedding_bag
    monkeypatch.setattr(
        nn.functional, "embedding_bag", lambda *a, **k: calls.append(1) or bag(*a, **k)
    )
    ours, reference = (
        train_objective(model, rows, Schedule(steps=3, optimiser="sgd"), Objective(name, 1))
        for model in (sparse, dense)
    )
    assert calls
    assert_close(flat(ours.model), flat(reference.model), rtol=0, atol=1e-12)


def test_a_float32_sweep_with_dead_features_follows_autograd():
    rows, model = shortcut_rows(2500), small_model()
    model.featurizer[0].bias.data[[1, 4]] = -100
    schedule = Schedule(steps=4, learning_rate=0.05, l2=0.01)
    by_autograd = train_heads(model, rows, schedule, GRID, monitor=Monitor(checkpoints={}))
    compiled = train_heads(model.float(), rows, schedule, GRID)
    assert_close(compiled.weights.double(), by_autograd.weights, rtol=0, atol=1e-3)


def test_divergence_is_an_outcome():
    schedule = Schedule(steps=40, learning_rate=1e30, optimiser="sgd")
    assert train_objective(small_model(), shortcut_rows(), schedule, Objective("irmv1")).diverged


def test_what_cannot_apply_says_why():
    rows, schedule = shortcut_rows(classes=3), Schedule(steps=1)
    with pytest.raises(NotApplicable, match=r"vrex compares environments.* have none"):
        train_objective(small_model(3), LabelledRows(rows.x, rows.y), schedule, Objective("vrex"))
    two_classes = linear_classifier(6).double()
    with pytest.raises(ValueError, match="y goes up to 2, but the head tells 2 classes apart"):
        train_heads(two_classes, rows, schedule, GRID)
    with pytest.raises(ValueError, match="whole numbers from 0"):
        LabelledRows(rows.x, rows.y - 1)
