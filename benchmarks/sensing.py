"""HeteroSGD with d = 100 and m = 8000: the exact sampler against explicit measurements."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.stats import ks_2samp

from benchmarks.case import Case, Disagreement, Side
from biaslab.data import SensingProblem, sensing_problem
from biaslab.methods import Descent, hetero_sgd

PROBLEM, BATCH_SIZE, LEARNING_RATE = sensing_problem(100), 8000, 0.05
_DRAWS = 4000


def ours(
    steps: int,
    problem: SensingProblem = PROBLEM,
    rows: int = BATCH_SIZE,
    seed: int = 0,
    device: str = "cpu",
) -> np.ndarray:
    run = hetero_sgd(
        problem, Descent(LEARNING_RATE, steps, device=device), batch_size=rows, seed=seed
    )
    if run.outcome != "completed":
        raise Disagreement(f"Our run {run.outcome} after {run.times[-1]} of {steps} steps.")
    return run.final


def baseline(
    steps: int,
    problem: SensingProblem = PROBLEM,
    rows: int = BATCH_SIZE,
    seed: int = 0,
    device: str = "cpu",
) -> np.ndarray:
    # The same generator as ours. torch's own would more than double the baseline's time.
    rng = np.random.Generator(np.random.SFC64(seed))
    u, invariant, basis = (
        torch.tensor(each, device=device)
        for each in (problem.start, problem.invariant, problem.spurious_basis)
    )
    u.requires_grad_()
    on_gpu = None if device == "cpu" else torch.Generator(device).manual_seed(seed)
    optimiser = torch.optim.SGD([u], LEARNING_RATE)
    # Against symmetric matrices Z measures as (Z + Zᵀ)/2 does, so that copy is saved.
    z = torch.empty(rows, u.numel(), dtype=torch.float64, device=device)
    for _ in range(steps):
        signs = torch.tensor(2.0 * rng.integers(2, size=basis.shape[1]) - 1, device=device)
        strengths = problem.spurious_mean + problem.heterogeneity * signs
        if on_gpu is None:
            rng.standard_normal(out=z.numpy())
        else:
            z.normal_(generator=on_gpu)
        y = z @ (invariant + basis * strengths @ basis.T).flatten()
        loss = torch.nn.functional.mse_loss(z @ (u @ u.T).flatten(), y) / 4
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return u.detach().cpu().numpy()


def check_small_batches() -> None:
    """Kolmogorov-Smirnov tests on one step with four rows, where a wrong sampler shows most."""
    problem = sensing_problem(5, heterogeneity=2, initial_scale=0.5)
    runs = hetero_sgd(
        [problem] * _DRAWS,
        Descent(LEARNING_RATE, 1, backend="torch"),
        batch_size=4,
        seed=range(_DRAWS),
    )
    theirs = [baseline(1, problem, 4, seed) for seed in range(_DRAWS)]
    moves = np.array([[run.final for run in runs], theirs])
    moves -= problem.start
    along = [(moves * matrix).sum((2, 3)) for matrix in (problem.invariant, problem.pooled)]
    for statistic in (*along, moves[..., 0, 1], np.linalg.norm(moves, axis=(2, 3))):
        if (p_value := ks_2samp(*statistic).pvalue) < 1e-3:
            raise Disagreement(f"Their steps differ in distribution: p = {p_value:.2g}.")


def check_full_size(device: str) -> None:
    """At the timed size, one step has enough entries to measure the size of its noise."""
    problem = replace(PROBLEM, heterogeneity=0)
    expected = hetero_sgd(problem, Descent(LEARNING_RATE, 1), batch_size=None).final
    mine, theirs = (
        np.linalg.norm(side(1, problem, device=device) - expected) for side in (ours, baseline)
    )
    if not 0.93 < mine / theirs < 1.07:
        raise Disagreement(f"Our step has {mine / theirs:.2f} times the noise.")


def check(device: str) -> None:
    check_small_batches()
    check_full_size(device)


def case(device: str) -> Case:
    sides = Side(partial(ours, device=device), 1000), Side(partial(baseline, device=device), 2)
    return Case("sensing_step", *sides, partial(check, device), target=1500, device=device)
