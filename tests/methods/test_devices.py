"""Every algorithm stays on its device, waits for it only now and then, and agrees with the CPU."""

import inspect
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from algorithms import (
    DESCENTS,
    FINDERS,
    FLOWS,
    OPTIONS,
    REFINERS,
    SGD,
    TWO_LAYER,
    make_rows,
    network,
)
from devices import CountWaits

from biaslab import methods
from biaslab.methods import Descent, Flow, LabelledRows
from biaslab.methods.dynamics import ode
from biaslab.methods.dynamics.sensing import descents as sensing
from biaslab.methods.dynamics.two_layer import flows as two_layer_flows
from biaslab.metrics import mixing_metrics
from biaslab.models import Network
from biaslab.models._activations import ACTIVATIONS
from biaslab.models._stored_rows import StoredRows

STACKED = ["erm", "orthop", "noise_augmentation", "dbat", "divdis"]


def waits(run, *arguments, **options):
    with CountWaits() as counter:
        run(*arguments, **options)
    return counter.waits


def network_on(device):
    return Network.initial("rich", inputs=5, width=4, outputs=3, seed=0).to(device)


@pytest.fixture(params=["in memory", "on disk"])
def rows_on(request, tmp_path):
    x, y = make_rows().x.float(), make_rows().y
    np.save(tmp_path / "x.npy", x.numpy())

    def on(device):
        is_stored = request.param == "on disk"
        rows = StoredRows([tmp_path / "x.npy"], device) if is_stored else x.to(device)
        return LabelledRows(rows, y)

    return on


def test_every_public_algorithm_of_the_dynamics_has_a_case():
    functions = [getattr(methods, name) for name in dir(methods) if not name.startswith("_")]
    takes = re.compile(r"\b(Descent|Flow)\b")
    public = {
        function
        for function in filter(inspect.isfunction, functions)
        if takes.search(str(inspect.signature(function)))
    }
    cases = (DESCENTS | FLOWS).values()
    assert public == {getattr(case, "func", case) for case in cases}


@pytest.mark.parametrize(
    "step", [float, lambda x: x.cpu(), lambda x: x + torch.ones(1).to("meta"), torch.Tensor.tolist]
)
def test_the_counter_sees_a_wait(step):
    assert waits(step, torch.ones(1, device="meta")) == 1


def seeds_together(name, rows, schedule, device):
    train = partial(methods.train, name, validation=rows, **OPTIONS.get(name, {}))
    starts = [network(seed).float().to(device) for seed in (0, 1)]
    return methods.together(partial(train, m, rows, schedule, seed=s) for s, m in enumerate(starts))


@pytest.mark.parametrize("name", STACKED)
def test_seeds_that_train_together_wait_no_more_for_more_steps(name, rows_on):
    schedules = (replace(SGD, steps=steps) for steps in (2, 4))
    few, more = (waits(seeds_together, name, rows_on("meta"), each, "meta") for each in schedules)
    assert few == more


@pytest.mark.parametrize("refine", REFINERS)
def test_refinement_waits_no_more_for_more_steps(refine, rows_on):
    data, basis = rows_on("meta"), torch.empty(5, 2, device="meta")
    few, more = (
        waits(refine, network_on("meta"), data.x, basis, y=data.y, steps=n) for n in (1, 3)
    )
    assert few == more


@pytest.mark.parametrize("rank", [2, 5])
@pytest.mark.parametrize("find", FINDERS)
def test_finders_and_the_rank_curve_stay_on_the_device(find, rank, rows_on):
    model, x = network_on("meta"), rows_on("meta").x
    with CountWaits():
        basis = find(model, x, rank)
    assert basis.is_meta
    few, more = (waits(methods.rank_curve, model, x, basis, pairs=n) for n in (100, 1100))
    assert few == more


@pytest.mark.parametrize("name", DESCENTS)
def test_a_descent_waits_no_more_for_more_steps(name, monkeypatch):
    monkeypatch.setattr(sensing, "_NUMBERS_PER_DRAW", 1)  # As for a very large problem.
    few, more = (waits(DESCENTS[name], Descent(0.01, n, keep=1, device="meta")) for n in (1, 3))
    assert few == more


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_stays_on_the_device(activation):
    waits(methods.one_sam, replace(TWO_LAYER, activation=activation), Descent(1, 1, device="meta"))


@pytest.mark.parametrize("name", FLOWS)
def test_a_flow_waits_only_between_blocks_of_steps(name, monkeypatch):
    settle = two_layer_flows.settle
    monkeypatch.setattr(two_layer_flows, "settle", lambda each, *_: settle(each, "compiled", "cpu"))
    counts = []
    for steps in (1, 2):
        monkeypatch.setattr(ode, "_TORCH_BLOCK", steps)
        # Every answer from `meta` is true, so each run seems to stall after one block.
        with pytest.warns(RuntimeWarning, match="gave up"):
            counts.append(waits(FLOWS[name], Flow(1, device="meta")))
    assert counts[0] == counts[1]


@pytest.mark.gpu
@pytest.mark.parametrize("name", STACKED)
def test_seeds_that_train_together_on_the_gpu_agree_with_the_cpu(name, rows_on):
    models = (seeds_together(name, rows_on(d), SGD, d)[1][-1].model for d in ("cpu", "cuda"))
    cpu, gpu = (model.cpu()(make_rows().x.float()) for model in models)
    assert torch.allclose(cpu, gpu, atol=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("refine", [None, *REFINERS])
@pytest.mark.parametrize("find", FINDERS)
def test_subspaces_on_the_gpu_agree_with_the_cpu(find, refine, rows_on):
    def measured(device):
        model, data = network_on(device), rows_on(device)
        basis = find(model, data.x, 2)
        basis = refine(model, data.x, basis, y=data.y, steps=5) if refine else basis
        curve = methods.rank_curve(model, data.x, basis)
        return (basis @ basis.T).cpu(), [*curve, mixing_metrics(model, data.x, basis).p_pc]

    (cpu, cpu_percentages), (gpu, gpu_percentages) = measured("cpu"), measured("cuda")
    assert torch.allclose(gpu, cpu, atol=1e-3)
    assert gpu_percentages == pytest.approx(cpu_percentages, abs=0.5)


@pytest.mark.gpu
@pytest.mark.parametrize("name", DESCENTS | FLOWS)
def test_dynamics_on_the_gpu_agree_with_the_cpu(name):
    plan = Flow(2, keep=4) if name in FLOWS else Descent(0.01, 300)
    cpu, gpu = ((DESCENTS | FLOWS)[name](replace(plan, device=each)) for each in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.weights, cpu.weights, atol=1e-6)
