"""The O(d²) samplers against explicit measurements, in distribution, where batches are small."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp

from biaslab.data import sensing_problem
from biaslab.methods import Descent, hetero_sgd
from biaslab.methods.dynamics.sensing.batches import Streams
from biaslab.methods.dynamics.sensing.exact import ExactByEnvironment, ExactByProjection

DRAWS = 20_000
U = 0.4 * np.random.default_rng(0).standard_normal((5, 5))
# About 80 comparisons are made, so a correct sampler would fail one in a hundred seedings.
LEVEL = 1e-4


def make(**settings):
    return sensing_problem(5, 1, 2, orthogonal=False, **{"heterogeneity": 2, **settings})


def sampled(kind, problem, rows, pooled, u=U):
    """One run's draws for many steps, taken as one step of as many runs."""
    batches = kind([problem], rows, pooled, False, "cpu")
    drawn = (torch.from_numpy(each[None]) for each in batches.draw(Streams(0), 0, DRAWS))
    draws = [each[0] for each in batches.for_runs(*batches.for_seeds(*drawn))]
    for name in ("invariant", "basis", "noise"):
        setattr(batches, name, getattr(batches, name).repeat_interleave(DRAWS, 0))
    return batches.gradient(torch.tensor(u).expand(DRAWS, 5, 5), *draws).numpy()


def measured(problem, rows, pooled):
    rng, v = np.random.default_rng(1), problem.spurious_basis
    swing = rng.uniform(-1, 1, (DRAWS, rows if pooled else 1, 1, 2))
    swing = swing if problem.law == "interval" else np.sign(swing)
    signals = problem.invariant + (v * (1 + problem.heterogeneity * swing)) @ v.T
    z = rng.standard_normal((DRAWS, rows, 5, 5))
    x = (z + z.mT) / 2
    y = (x * signals).sum((2, 3)) + problem.noise * rng.standard_normal((DRAWS, rows))
    return np.einsum("nm,nmij->nij", (x * (U @ U.T)).sum((2, 3)) - y, x) / rows


def lowest_p_value(problem, first, second):
    def statistics(g):
        v = problem.spurious_basis[:, 0]
        along, entry = (g * (U @ U.T - problem.pooled)).sum((1, 2)), g[:, 0, 1]
        norm, top = np.linalg.norm(g, axis=(1, 2)), np.linalg.eigvalsh(g)[:, -1]
        return [along, g @ v @ v, norm, top, entry, along * entry**2]

    return ks_2samp(statistics(first), statistics(second), axis=1).pvalue.min()


@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize("rows", [1, 4, 50])
def test_a_batch_from_one_environment(rows, noise):
    problem = make(noise=noise)
    exact = sampled(ExactByEnvironment, problem, rows, False)
    assert lowest_p_value(problem, exact, measured(problem, rows, False)) > LEVEL


@pytest.mark.parametrize("rows", [3, 20])
@pytest.mark.parametrize(
    ("kind", "law"),
    [
        (ExactByEnvironment, "two_point"),
        (ExactByProjection, "two_point"),
        (ExactByProjection, "interval"),
    ],
)
def test_a_pooled_batch(kind, law, rows):
    problem = make(law=law, noise=1)
    exact = sampled(kind, problem, rows, True)
    assert lowest_p_value(problem, exact, measured(problem, rows, True)) > LEVEL


@pytest.mark.parametrize("mistake", ["none", "independent chi-squares", "plain Gaussian noise"])
def test_the_comparison_rejects_plausible_wrong_samplers(mistake):
    problem, rng = make(heterogeneity=0), np.random.default_rng(2)
    difference = U @ U.T - problem.pooled
    norm, z = np.linalg.norm(difference), rng.standard_normal((DRAWS, 5, 5))
    w, (c, other) = (z + z.mT) / 2, rng.chisquare(4, (2, DRAWS, 1, 1))
    off = w - (w * difference).sum((1, 2), keepdims=True) * difference / norm**2
    gradients = {
        "none": (c * difference + c**0.5 * norm * off) / 4,
        "independent chi-squares": (c * difference + other**0.5 * norm * off) / 4,
        "plain Gaussian noise": difference + norm * w / 2,
    }[mistake]
    p_value = lowest_p_value(problem, gradients, measured(problem, 4, False))
    assert (p_value > LEVEL) == (mistake == "none")


@pytest.mark.parametrize(("rows", "noise"), [(4, 0), (10, 3)])
def test_the_moments(rows, noise):
    problem = make(heterogeneity=0, noise=noise)
    gradients, difference = (
        sampled(ExactByEnvironment, problem, rows, False),
        U @ U.T - problem.pooled,
    )
    assert (abs(gradients.mean(0) - difference) < 4 * gradients.std(0) / DRAWS**0.5).all()
    square = np.square(difference).sum()
    expected = square + (16 * square + 15 * noise**2) / rows
    assert np.square(gradients).sum((1, 2)).mean() == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("kind", [ExactByEnvironment, ExactByProjection])
@pytest.mark.parametrize("noise", [0, 2])
def test_a_perfect_fit_leaves_only_the_label_noise(kind, noise):
    axes = np.eye(5)
    problem = make(heterogeneity=0, noise=noise)
    problem = replace(problem, invariant_basis=axes[:, :1], spurious_basis=axes[:, 1:3])
    gradients = sampled(kind, problem, 6, True, u=problem.pooled)
    assert np.square(gradients).sum((1, 2)).mean() == pytest.approx(15 * noise**2 / 6, rel=0.03)


def test_whole_runs_agree_in_distribution():
    problem, descent = sensing_problem(5), Descent(0.05, 300, keep=1)
    errors = [
        [np.linalg.norm(run.final @ run.final.T - problem.invariant) for run in runs]
        for runs in (
            hetero_sgd(problem, descent, batch_size=200, sampler="exact", seed=range(60)),
            hetero_sgd(problem, descent, batch_size=200, sampler="explicit", seed=range(60, 120)),
        )
    ]
    assert ks_2samp(*errors).pvalue > 0.01


def test_a_seed_meets_the_same_environments_under_every_sampler():
    problem, descent = sensing_problem(3, initial_scale=0.3), Descent(0.05, 12)
    population = hetero_sgd(problem, descent, batch_size=None, seed=4).weights
    for sampler in ("exact", "explicit"):
        run = hetero_sgd(problem, descent, batch_size=100_000, sampler=sampler, seed=4)
        np.testing.assert_allclose(run.weights, population, atol=0.01)
    assert (
        abs(hetero_sgd(problem, descent, batch_size=None, seed=5).weights - population).max() > 0.05
    )
