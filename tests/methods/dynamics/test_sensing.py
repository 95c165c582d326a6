"""The sensing algorithms against autograd, closed forms and reference values."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.integrate import quad

from biaslab import theory
from biaslab._streams import stream
from biaslab.data import sensing_problem
from biaslab.methods import Descent, hetero_sgd, pooled_gd, pooled_sgd
from biaslab.metrics import recovery_error, signal_parts

SEEDS = list(range(100, 105))
DEFAULT = Descent(0.05, 400, keep=range(200, 400, 5))


def errors(problem, run, target="invariant"):
    """Over the kept iterates after the start."""
    return np.array([recovery_error(u @ u.T, getattr(problem, target)) for u in run.weights[1:]])


def spurious(problem, run):
    return np.linalg.norm(run.weights[1:].mT @ problem.spurious_basis, axis=(1, 2))


def typical(method, descent=DEFAULT, target="invariant", batch_size=8000, centre=False, **settings):
    """Each seed's median error: the last iterate can sit on a burst."""
    problems = [sensing_problem(seed=seed, **settings) for seed in SEEDS]
    runs = method(problems, descent, batch_size=batch_size, centre=centre, seed=SEEDS)
    return np.array([np.median(errors(*each, target)) for each in zip(problems, runs, strict=True)])


def autograd_step(u, x, y, centre=False):
    """One step of size 0.01 on Σ residual²/4m, or on half of that for vectors."""
    u, x, y = torch.tensor(u, requires_grad=True), torch.tensor(x), torch.tensor(y)
    if x.ndim == 3:
        residuals, share = ((x + x.mT) / 2 * (u @ u.T)).sum((1, 2)) - y, 4
    else:
        residuals, share = (x @ u).square().sum(1) - y, 8
    loss = (residuals.var(correction=0) if centre else residuals.square().mean()) / share
    return (u - 0.01 * torch.autograd.grad(loss, u)[0]).detach().numpy()


def small(measurement, **settings):
    problem = sensing_problem(6, 2, 2, measurement=measurement, heterogeneity=3, **settings)
    return replace(problem, start=0.3 * np.random.default_rng(0).standard_normal((6, 6)))


@pytest.mark.parametrize("centre", [False, True])
@pytest.mark.parametrize("measurement", ["gaussian", "quadratic"])
@pytest.mark.parametrize("method", [hetero_sgd, pooled_sgd])
def test_explicit_steps_are_autograds_on_the_same_draws(method, measurement, centre):
    problem = small(measurement, noise=0.5)
    run = method(problem, Descent(0.01, 8), batch_size=7, sampler="explicit", centre=centre, seed=3)
    environments, inputs, noise = (
        stream(3, name) for name in ("environments", "measurements", "residuals")
    )
    u, v = problem.start, problem.spurious_basis
    for _ in range(8):
        strengths = problem.draw_strengths(environments, 7 if method is pooled_sgd else 1)
        signals = np.array([problem.invariant + v @ np.diag(s) @ v.T for s in strengths])
        x = inputs.standard_normal((7, *problem.input_shape))
        matrices = x if x.ndim == 3 else x[:, :, None] * x[:, None]
        y = (matrices * signals).sum((1, 2)) + 0.5 * noise.standard_normal(7)
        u = autograd_step(u, x, y, centre)
    np.testing.assert_allclose(run.final, u, atol=1e-13)


@pytest.mark.parametrize("measurement", ["gaussian", "quadratic"])
def test_steps_on_a_fixed_data_set_are_autograds(measurement):
    problem = small(measurement, law="alternating").with_fixed_data(9)
    x, y = problem.x.reshape(18, *problem.input_shape), problem.y.ravel()
    whole = in_turn = sampled = problem.start
    for step, rows in enumerate(stream(0, "measurements").integers(18, size=(6, 4))):
        whole = autograd_step(whole, x, y)
        in_turn = autograd_step(in_turn, problem.x[step % 2], problem.y[step % 2])
        sampled = autograd_step(sampled, x[rows], y[rows])
    descent = Descent(0.01, 6)
    np.testing.assert_allclose(pooled_gd(problem, descent).final, whole)
    np.testing.assert_allclose(hetero_sgd(problem, descent, batch_size=None).final, in_turn)
    np.testing.assert_allclose(pooled_sgd(problem, descent, batch_size=4).final, sampled)


def test_a_fixed_data_sets_environments_average_to_the_pooled_target():
    problem = small("gaussian", law="interval").with_fixed_data(40, pairs=2)
    pairs = zip(problem.x.reshape(4, 40, 36), problem.y, strict=True)
    signals = [np.linalg.lstsq(x, y)[0] for x, y in pairs]
    assert np.std(signals, axis=0).max() > 0.1
    np.testing.assert_allclose(np.mean(signals, axis=0), problem.pooled.ravel(), atol=1e-10)


def test_pooled_gd_is_autograd_on_the_population_loss():
    problem = small("gaussian")
    u = torch.tensor(problem.start, requires_grad=True)
    ((u @ u.T - torch.tensor(problem.pooled)).square().sum() / 4).backward()
    expected = problem.start - 0.01 * u.grad.numpy()
    np.testing.assert_allclose(pooled_gd(problem, Descent(0.01, 1)).final, expected)


@pytest.mark.parametrize("centre", [False, True])
def test_the_quadratic_population_is_the_limit_of_large_batches(centre):
    problem, step = replace(small("quadratic"), heterogeneity=0), Descent(0.01, 1)
    sampled = pooled_sgd(problem, step, batch_size=400_000, centre=centre).final - problem.start
    same, other = (pooled_gd(problem, step, centre=c).final for c in (centre, not centre))
    assert recovery_error(same - problem.start, sampled, relative=True) < 0.05
    assert recovery_error(other - problem.start, sampled, relative=True) > 0.2


def test_the_scalar_reduction_and_the_matrices_give_the_golden_values():
    golden = pytest.approx([0.13045683568, 3.4254606649e-7], rel=1e-10, abs=0)
    signals = np.ones(100), np.tile([11, -9], 50), np.zeros(100)
    r, q, e = (theory.scalar_path(1e-3, 0.05, strengths)[-1] for strengths in signals)
    assert [r, q] == golden
    problem = sensing_problem(law="alternating")
    u = hetero_sgd(problem, Descent(0.05, 100), batch_size=None).final
    parts = signal_parts(u, problem.invariant_basis, problem.spurious_basis)
    norms = [np.linalg.norm(part) for part in (parts.invariant, parts.spurious, parts.rest)]
    assert norms == pytest.approx([r, q, e * 28**0.5], rel=1e-9, abs=0)


def test_the_thresholds_golden_values():
    assert theory.critical_heterogeneity(0.05) == pytest.approx(6.403, abs=5e-4)
    assert theory.critical_learning_rate(10) == pytest.approx(0.0202, abs=5e-5)
    assert theory.spurious_growth_rate(0.05, 10) == pytest.approx(-0.07979, abs=5e-6)
    assert theory.critical_heterogeneity(0.05, law="interval") == pytest.approx(10.87, abs=5e-3)
    assert theory.spurious_growth_rate(0.152, 10) < 0 < theory.spurious_growth_rate(0.154, 10)
    assert theory.spurious_growth_rate(theory.critical_learning_rate(7, 2), 7, 2) == pytest.approx(
        0
    )
    assert theory.critical_learning_rate(1) == np.inf


@pytest.mark.parametrize("heterogeneity", [3, 30])
def test_the_interval_laws_growth_rate_is_the_integral(heterogeneity):
    ends = 1 - heterogeneity, 1 + heterogeneity
    integral = quad(lambda s: np.log(abs(1 + 0.05 * s)), *ends, points=[-20])[0]
    rate = theory.spurious_growth_rate(0.05, heterogeneity, law="interval")
    assert rate == pytest.approx(integral / (2 * heterogeneity))


@pytest.mark.parametrize(("law", "threshold"), [("two_point", 6.403), ("interval", 10.87)])
def test_the_spurious_part_dies_just_above_the_threshold_and_lives_just_below(law, threshold):
    problems = [sensing_problem(2, heterogeneity=f * threshold, law=law) for f in (0.85, 1.15)]
    runs = hetero_sgd(problems, Descent(0.05, 10_000), batch_size=None)
    below, above = (spurious(*each)[50:] for each in zip(problems, runs, strict=True))
    assert above.max() < 1e-9 and below.max() > 0.5


def test_below_the_threshold_the_spurious_part_settles_at_the_predicted_level():
    problems = [sensing_problem(2, heterogeneity=m) for m in (2, 4, 5)]
    assert [theory.spurious_level(0.05, m) for m in (2, 4, 5)] == pytest.approx([0.9, 0.6, 0.375])
    descent = Descent(0.05, 6000, keep=range(1000, 6000, 10))
    runs = hetero_sgd(
        [p for p in problems for _ in range(12)], descent, batch_size=None, seed=range(36)
    )
    levels = np.reshape([spurious(problems[0], run) ** 2 for run in runs], (3, -1)).mean(1)
    assert levels == pytest.approx([0.9, 0.6, 0.375], abs=0.04)


@pytest.mark.parametrize("batch_size", [300, 2400, 32_000])
def test_hetero_sgd_sits_on_its_noise_floor(batch_size):
    floor = theory.noise_floor(sensing_problem(), 0.05, batch_size)
    assert 0.95 < np.median(typical(hetero_sgd, batch_size=batch_size)) / floor < 1.2


def test_the_default_separates_the_methods():
    assert typical(hetero_sgd).max() < 0.2
    assert typical(pooled_sgd).min() > 0.8
    floor = theory.noise_floor(sensing_problem(), 0.05, 8000, pooled=True)
    assert floor == pytest.approx(0.136, abs=1e-3)
    assert typical(pooled_sgd, target="pooled") == pytest.approx([floor] * 5, rel=0.15)


@pytest.mark.parametrize("learning_rate", [0.01, 0.1, 0.9])
@pytest.mark.parametrize("rank", [1, 3])
def test_no_step_size_rescues_pooled_gd(learning_rate, rank):
    problem = sensing_problem(spurious_rank=rank)
    run = pooled_gd(problem, Descent(learning_rate, max(100, round(20 / learning_rate)), keep=1))
    assert errors(problem, run) == pytest.approx([rank**0.5])
    assert errors(problem, run, "pooled") == pytest.approx([1e-6 * (29 - rank) ** 0.5], rel=1e-3)


def test_hetero_sgd_with_infinite_batches_keeps_only_the_start_as_its_error():
    problem = sensing_problem(law="alternating")
    run = hetero_sgd(problem, DEFAULT, batch_size=None)
    assert errors(problem, run)[-1] == pytest.approx(5.29e-6, abs=5e-9)


def test_a_negative_spurious_mean_leaves_nothing_to_compare():
    problem = sensing_problem(spurious_mean=-1)
    assert errors(problem, pooled_gd(problem, DEFAULT))[-1] < 1e-5
    assert theory.critical_heterogeneity(0.05, -1) == 0


def test_only_the_centred_quadratic_network_recovers_the_invariant_signal():
    settings = {"dimension": 12, "measurement": "quadratic", "batch_size": 4000}
    assert 0.5 < np.median(typical(hetero_sgd, **settings)) < 0.8
    assert np.median(typical(hetero_sgd, centre=True, **settings)) < 0.2


def test_divergence_is_an_outcome_and_spares_the_rest_of_the_batch():
    calm, wild = sensing_problem(), sensing_problem(heterogeneity=200)
    first, second = hetero_sgd([calm, wild], DEFAULT)
    assert (first.outcome, second.outcome) == ("completed", "diverged")
    assert second.times[-1] < 200 and abs(second.weights).max() <= 1e3
    np.testing.assert_allclose(first.weights, hetero_sgd(calm, DEFAULT).weights, atol=1e-9)
    assert hetero_sgd(calm, DEFAULT, batch_size=1).outcome == "diverged"


def test_overlap_shows_no_spurious_part_at_a_perfect_solution():
    problem = sensing_problem(8, 2, 3, overlap=0.4, condition_number=4)
    u, v = problem.invariant_basis, problem.spurious_basis
    assert np.linalg.svd(u.T @ v)[1] == pytest.approx([0.4, 0.4])
    assert np.linalg.eigvalsh(problem.invariant)[-2:] == pytest.approx([0.25, 1])
    parts = signal_parts(u @ u.T, u, v)
    assert abs(parts.spurious).max() < 1e-12 and abs(parts.rest).max() < 1e-12
    np.testing.assert_allclose(parts.invariant, u, atol=1e-12)


@pytest.mark.parametrize(
    "problem", [small("quadratic"), small("gaussian").with_fixed_data(3)], ids=["xxT", "fixed"]
)
def test_the_exact_sampler_is_refused_where_it_is_not_exact(problem):
    with pytest.raises(ValueError, match="Use sampler='explicit'"):
        hetero_sgd(problem, DEFAULT, sampler="exact")
