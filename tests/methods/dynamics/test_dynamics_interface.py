"""What the sensing, two-layer and diagonal algorithms share: batches, devices and bad input."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from algorithms import DESCENTS, DIAGONAL, FLOWS, QUADRATIC, RANDOM, SENSING, TWO_LAYER

from biaslab import data, methods, theory
from biaslab.methods import Descent, Flow
from biaslab.methods.dynamics import ode
from biaslab.metrics import recovery_error


@pytest.mark.parametrize("name", RANDOM)
def test_a_seeds_run_depends_on_neither_its_batch_nor_what_is_kept(name):
    alone = RANDOM[name](Descent(0.01, 300, keep=1), seed=4)
    other, batched = RANDOM[name](Descent(0.01, 300, keep=[1, 8, 299]), seed=[3, 4])
    assert list(batched.times) == [0, 1, 8, 299, 300] and batched.weights.dtype == np.float64
    np.testing.assert_allclose(batched.final, alone.final, atol=1e-12)
    assert abs(other.final - alone.final).max() > 1e-5


def test_problems_of_several_shapes_and_kinds_come_back_in_order():
    problems = [
        TWO_LAYER,
        data.two_layer_problem(width=3),
        replace(TWO_LAYER, activation="tanh"),
    ] * 2
    descent = Descent(0.01, 20, backend="torch")
    for seed, run in enumerate(methods.one_sam(problems, descent, seed=range(6))):
        np.testing.assert_allclose(
            run.final, methods.one_sam(problems[seed], descent, seed=seed).final
        )


@pytest.mark.parametrize("name", FLOWS)
def test_the_two_integrators_agree(name):
    scipys, torchs = (FLOWS[name](Flow(2, keep=4, backend=each)) for each in ("compiled", "torch"))
    assert list(torchs.times) == [0, 0.5, 1, 1.5, 2]
    np.testing.assert_allclose(torchs.weights, scipys.weights, atol=1e-6)


@pytest.mark.parametrize("name", ["hetero", "pooled by projection", "label noise", "diagonal sgd"])
def test_other_problems_with_the_same_seed_change_nothing(name):
    train, (problem,) = partial(RANDOM[name].func, **RANDOM[name].keywords), RANDOM[name].args
    is_sensing = isinstance(problem, data.SensingProblem)
    changes = {"heterogeneity": 1, "spurious_mean": 2} if is_sensing else {"y": problem.y / 2}
    problems, seeds = [problem, problem, replace(problem, **changes)], [1, 2, 1]
    together = train(problems, Descent(0.01, 50), seed=seeds)
    for problem, seed, run in zip(problems, seeds, together, strict=True):
        np.testing.assert_allclose(run.final, train(problem, Descent(0.01, 50), seed=seed).final)


@pytest.mark.parametrize("rate", [0.01, 3])
@pytest.mark.parametrize("name", ["hetero", "pooled by counts"])
def test_the_sensing_kernel_takes_torchs_steps_and_diverges_with_it(name, rate):
    plans = [Descent(rate, 30, backend=b) for b in ("compiled", "torch")]
    compiled, reference = (RANDOM[name](plan, batch_size=100) for plan in plans)
    assert compiled.outcome == reference.outcome == ("completed" if rate < 0.1 else "diverged")
    np.testing.assert_allclose(compiled.weights, reference.weights, atol=1e-9)


@pytest.mark.parametrize("scale", [0.3, 2])
def test_the_kernels_sinh_is_torchs_within_its_series_and_beyond(scale):
    problem = data.two_layer_problem(activation="sinh", initial_scale=scale)
    compiled, reference = (
        methods.one_sam(problem, Descent(1e-5, 20, backend=each)) for each in ("compiled", "torch")
    )
    np.testing.assert_allclose(compiled.final, reference.final, rtol=0, atol=1e-13)


@pytest.mark.parametrize("backend", ["compiled", "torch"])
def test_an_integrator_that_gives_up_says_so_and_spares_the_rest_of_the_batch(backend, monkeypatch):
    monkeypatch.setattr(ode, "_MOST_EVALUATIONS", 1000)
    problems = [replace(DIAGONAL, scale=1e4), DIAGONAL]
    with pytest.warns(RuntimeWarning, match="gave up"):
        runs = methods.diagonal_gradient_flow(problems, Flow(1, keep=2, backend=backend))
    assert [run.outcome for run in runs] == ["not_converged", "completed"]


USE_KERNELS = """
import sys
from biaslab import data, methods
from biaslab.methods.dynamics.diagonal import kernel as diagonal
from biaslab.methods.dynamics.two_layer import kernel as two_layer
methods.one_sam(data.two_layer_problem(), methods.Descent(0.01, 5))
methods.label_noise_sgd(data.two_layer_problem(), methods.Descent(1, 5), noise=1)
methods.heavy_ball(data.diagonal_problem(), methods.Descent(0.01, 5))
methods.diagonal_sgd(data.diagonal_problem(), methods.Descent(1, 5), tolerance=0)
stats = [module.take_steps.stats for module in (diagonal, two_layer)]
print(sum(len(each.cache_misses) for each in stats), "torch" in sys.modules)
"""


def test_each_kernel_is_compiled_once_and_kept_on_disk_and_needs_no_torch(tmp_path):
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(tmp_path),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, "-c", USE_KERNELS]
    printed = [subprocess.check_output(command, env=environment, text=True) for _ in range(2)]
    assert printed == ["2 False\n", "0 False\n"]


def test_problems_take_tensors_frames_and_single_precision():
    x, y = torch.tensor(DIAGONAL.x, dtype=torch.float32, requires_grad=True), pd.Series(DIAGONAL.y)
    run = methods.heavy_ball(data.DiagonalProblem(x, y), Descent(0.01, 50))
    assert run.final.dtype == np.float64
    np.testing.assert_allclose(
        run.final, DESCENTS["heavy ball"](Descent(0.01, 50)).final, atol=1e-6
    )


@pytest.mark.parametrize("form", [np.array, torch.tensor, pd.DataFrame, list])
def test_recovery_error(form):
    estimate, truth = form([[4, 4], [0, 2]]), form([[1, 0], [0, 2]])
    assert recovery_error(estimate, truth) == pytest.approx(5)
    assert recovery_error(estimate, truth, relative=True) == pytest.approx(5**0.5)
    assert recovery_error(form([3, 4]), [0, 0]) == pytest.approx(5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: recovery_error([1, 2], [[1, 2], [3, 4]]), "one shape"),
        (lambda: recovery_error([np.nan], [1]), "estimate holds NaN"),
        (lambda: recovery_error([1], [0], relative=True), "all zeros"),
        (lambda: theory.critical_heterogeneity(0.05, law="uniform"), "law must be one of"),
        (lambda: theory.spurious_growth_rate(np.ones(2), 10), "learning_rate must be a number"),
        (lambda: theory.noise_floor(QUADRATIC, 0.05, 100), "new Gaussian measurements"),
        (lambda: data.sensing_problem(condition_number=5), "invariant_rank from 2"),
        (
            lambda: methods.one_sam(problems=TWO_LAYER, descent=Descent(1, 1), seed=None),
            "seed must",
        ),
        (lambda: methods.sharpness_flow(replace(TWO_LAYER, activation="relu"), Flow(1)), "smooth"),
        (lambda: Descent(0, 10), "learning_rate must be a number above 0"),
        (lambda: Descent(0.1, 1e5), "steps must be a whole number"),
        (lambda: Descent(0.1, 9, backend="numpy"), "one of auto, compiled, torch"),
        (lambda: Flow(1, backend="compiled", device="cuda"), "runs on the CPU"),
        (lambda: data.DiagonalProblem(np.eye(3), [1, 2]), r"y must have shape \(3\)"),
        (lambda: data.two_layer_problem(activation="gelu"), "one of cubic"),
        (lambda: data.sensing_problem(4, 3, 2), "at least 5"),
        (lambda: replace(SENSING, spurious_basis=np.ones((5, 1))), "orthonormal"),
        (lambda: methods.heavy_ball(DIAGONAL, Descent(1, 1), momentum=1), "below 1"),
        (lambda: methods.one_sam([TWO_LAYER] * 3, Descent(1, 1), seed=[0, 1]), "each of the 3"),
        (lambda: methods.one_sam(DIAGONAL, Descent(1, 1)), "takes a TwoLayerProblem"),
        (lambda: methods.sharpness_flow(TWO_LAYER, Descent(1, 1)), "takes a Flow"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
