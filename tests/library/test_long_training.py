"""What every method on a Classifier shares: resuming, devices and mixed precision."""

import pytest
import torch
from devices import RejectMixedDevices
from shortcut import flat, shortcut_rows, small_model
from torch import nn
from torch.testing import assert_close

from biaslab import methods
from biaslab.methods import Monitor, Objective, Schedule
from biaslab.models import Classifier

pytestmark = pytest.mark.filterwarnings("ignore:.*training rows wrong")

ROWS, HELD = shortcut_rows(150, classes=3), shortcut_rows(150, classes=3, seed=1)
NAMES = ["erm", "irmv1", "vrex", "irmx", "ib_irm", "clove", "iga", "fishr", "group_dro"]


def objective(name):
    return lambda m, s, **k: methods.train_objective(m, ROWS, s, Objective(name, 2), **k).model


def group_method(method, **options):
    return lambda m, s, **k: method(m, ROWS, HELD, s, **options, **k)[-1].model


def heads(model, schedule, **options):
    grid = [Objective(name, 2) for name in NAMES]
    return methods.train_heads(model, ROWS, schedule, grid, **options).model(-1)


STEPPING = {
    **{name: objective(name) for name in NAMES},
    "heads": heads,
    "rwg": group_method(methods.reweight_groups),
    "subg": group_method(methods.subsample_groups),
}
# These read predictions between their phases, which the meta device does not have.
DECIDING = {
    "feat": lambda m, s, **k: methods.train_feat(m, ROWS, s, rounds=3, **k)[-1].model,
    "ifeat": lambda m, s, **k: methods.train_ifeat(m, ROWS, s, rounds=3, **k)[-1].model,
    "bonsai": lambda m, s, **k: methods.train_bonsai(m, ROWS, s, **k).model,
    "jtt": group_method(methods.train_jtt, first_steps=[3], repeats=[4]),
    "afr": group_method(methods.train_afr, gammas=[2], anchors=[0.1], head_steps=4),
    "self": group_method(methods.train_self, ranking="dropout", counts=[20], head_steps=4),
    "xrm": group_method(methods.train_xrm),
    "dfr": group_method(methods.train_dfr, inverse_penalties=[1], refits=1),
}
ALL = STEPPING | DECIDING


class Killed(Exception):
    pass


@pytest.mark.parametrize("name", ["erm", "group_dro", "heads", *DECIDING])
def test_a_run_that_is_killed_again_and_again_resumes_to_the_same_bits(name):
    plain = small_model(3)
    layers = nn.Sequential(plain.featurizer, nn.BatchNorm1d(6), nn.Dropout(0.3))
    model = Classifier(layers, plain.head).double()
    schedule = Schedule(steps=6, learning_rate=0.05, batch_size=24)
    expected, saved, resumed, kills = ALL[name](model, schedule), {}, None, 0
    while resumed is None:
        budget = iter(range(2))

        def progress(phase, step, steps, budget=budget):
            if next(budget, None) is None:
                raise Killed

        try:
            monitor = Monitor(checkpoints=saved, checkpoint_every=2, progress=progress)
            resumed = ALL[name](model, schedule, monitor=monitor)
        except Killed:
            kills += 1
    assert kills >= 2
    assert_close(resumed.state_dict(), expected.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("batch_size", [None, 24])
@pytest.mark.parametrize("name", STEPPING)
def test_a_step_mixes_no_devices_and_never_waits_for_a_value(name, batch_size):
    with RejectMixedDevices():
        trained = ALL[name](small_model(3).to("meta"), Schedule(steps=2, batch_size=batch_size))
    assert trained.head.weight.is_meta


@pytest.mark.gpu
@pytest.mark.parametrize("batch_size", [None, 24])
@pytest.mark.parametrize("name", ALL)
def test_a_gpu_gives_the_cpu_result(name, batch_size):
    schedule = Schedule(steps=5, learning_rate=0.05, batch_size=batch_size)
    on_cpu, on_gpu = (flat(ALL[name](small_model(3).to(d), schedule)) for d in ("cpu", "cuda"))
    assert_close(on_gpu, on_cpu, rtol=1e-4, atol=1e-4)


def test_mixed_precision_runs_the_featurizer_in_bfloat16_and_keeps_float32_weights():
    model, kinds = small_model(3).float(), set()
    model.featurizer.register_forward_hook(lambda _, inputs, output: kinds.add(output.dtype))
    exact = ALL["erm"](model, Schedule(steps=5, optimiser="sgd", learning_rate=0.1))
    kinds.clear()
    mixed = ALL["erm"](
        model, Schedule(steps=5, optimiser="sgd", learning_rate=0.1, mixed_precision=True)
    )
    assert kinds == {torch.bfloat16}
    assert_close(flat(mixed), flat(exact), rtol=0, atol=0.01)
