"""HeteroSGD, PooledSGD and PooledGD for matrix sensing, after Xu, Gu and Fang (2024).

Each step is U ← U − ηGU with G = (1/m) Σ (⟨Xᵢ, UUᵀ⟩ − yᵢ) Xᵢ. GU is the gradient of
Σ residual²/4m, so autograd on half the mean square would double η. Quadratic measurements halve G
once more. A run has diverged once an entry of U passes 1000.

sampler: `exact` draws G from its exact distribution without forming the measurements, which is
    valid only if they are Gaussian and new at every step. `explicit` forms them. `auto` is exact
    wherever that is valid.
centre: subtract the batch's mean residual, which removes the bias of quadratic measurements.
    This is not the paper's algorithm.
"""

from collections.abc import Sequence

import numpy as np
import torch

from biaslab._numeric import require_choice, require_counts
from biaslab.data.sensing import SensingProblem
from biaslab.methods._batching import Seeds, one_or_many, seed_list, stack
from biaslab.methods._sensing_batches import (
    Batches,
    ExactByEnvironment,
    ExactByProjection,
    Explicit,
    Fixed,
    Population,
    Streams,
)
from biaslab.methods._stepping import DIVERGED, RUNNING, TORCH_BLOCK, Progress, follow
from biaslab.methods.trajectory import Descent, Trajectory

_Problems = Sequence[SensingProblem]
_LIMIT = 1e3
_NUMBERS_PER_DRAW = 2**20


@one_or_many
def hetero_sgd(
    problems: _Problems,
    descent: Descent,
    *,
    batch_size: int | None = 8000,
    sampler: str = "auto",
    centre: bool = False,
    seed: Seeds = 0,
) -> list[Trajectory]:
    """Each batch comes from one environment.

    `batch_size=None` takes all of it: its population, or all its rows of a fixed data set.
    """
    return _train(problems, descent, seed_list(seed), batch_size, sampler, False, centre)


@one_or_many
def pooled_sgd(
    problems: _Problems,
    descent: Descent,
    *,
    batch_size: int = 8000,
    sampler: str = "auto",
    centre: bool = False,
    seed: Seeds = 0,
) -> list[Trajectory]:
    """Each row of a batch comes from an environment of its own."""
    require_counts(batch_size=batch_size)
    return _train(problems, descent, seed_list(seed), batch_size, sampler, True, centre)


@one_or_many
def pooled_gd(problems: _Problems, descent: Descent, *, centre: bool = False) -> list[Trajectory]:
    """The gradient over all environments: of the population, or of the whole fixed data set."""
    return _train(problems, descent, [0] * len(problems), None, "auto", True, centre)


def _train(
    problems: _Problems,
    descent: Descent,
    seeds: list[int],
    batch_size: int | None,
    sampler: str,
    pooled: bool,
    centre: bool,
) -> list[Trajectory]:
    kind = _choose(problems[0], batch_size, sampler, pooled, centre)
    options = (batch_size or 0, pooled, centre, descent.device)
    numbers = kind(problems[:1], *options).numbers_per_step
    # Large explicit batches leave room for only a few runs at a time.
    together, runs = max(1, 8 * _NUMBERS_PER_DRAW // numbers), []
    for first in range(0, len(problems), together):
        some, their_seeds = problems[first : first + together], seeds[first : first + together]
        steps = SensingSteps(some, their_seeds, kind(some, *options), descent.learning_rate)
        block = np.clip(_NUMBERS_PER_DRAW // (numbers * len(some)), 1, TORCH_BLOCK)
        runs += follow(steps, stack(some, "start"), descent, int(block))
    return runs


def _choose(
    problem: SensingProblem, batch_size: int | None, sampler: str, pooled: bool, centre: bool
) -> type[Batches]:
    require_choice("sampler", sampler, ("auto", "exact", "explicit"))
    if batch_size is not None:
        require_counts(batch_size=batch_size)
    if centre and batch_size == 1:
        raise ValueError("Centring leaves nothing of a batch of one. Use a batch_size from 2.")
    has_shortcut = problem.x is None and problem.measurement == "gaussian" and not centre
    if sampler == "exact" and not has_shortcut:
        raise ValueError(
            "The exact sampler needs new Gaussian measurements at every step, without centring. "
            "Use sampler='explicit'."
        )
    if problem.x is not None:
        return Fixed
    if batch_size is None:
        return Population
    if sampler == "explicit" or not has_shortcut:
        return Explicit
    dimension, rank = problem.spurious_basis.shape
    few_environments = problem.law == "two_point" and 2**rank * dimension**2 < batch_size * rank * 2
    return ExactByEnvironment if few_environments or not pooled else ExactByProjection


class SensingSteps:
    def __init__(
        self, problems: _Problems, seeds: list[int], batches: Batches, learning_rate: float
    ) -> None:
        self._problems, self._streams = problems, [Streams(seed) for seed in seeds]
        self._batches, self._learning_rate, self._drawn = batches, learning_rate, 0
        start = Progress.at(stack(problems, "start"))
        self._progress = Progress(*(torch.tensor(x, device=batches.basis.device) for x in start))

    @torch.inference_mode()
    def __call__(self, steps: int) -> Progress:
        u, taken, status = self._progress
        by_run = [
            self._batches.draw(problem, streams, self._drawn, steps)
            for problem, streams in zip(self._problems, self._streams, strict=True)
        ]
        draws = [
            torch.from_numpy(_by_step(each)).to(u.device) for each in zip(*by_run, strict=True)
        ]
        self._drawn += steps
        running = status == RUNNING
        for drawn in zip(*draws, strict=True):
            gradient = self._batches.gradient(u, *drawn)
            moved = torch.baddbmm(u, gradient + gradient.mT, u, alpha=-self._learning_rate / 2)
            running = running & (moved.abs().amax((1, 2)) <= _LIMIT)
            u, taken = torch.where(running[:, None, None], moved, u), taken + running
        self._progress = Progress(u, taken, torch.where(running, RUNNING, DIVERGED))
        return self._progress


def _by_step(by_run: Sequence[np.ndarray]) -> np.ndarray:
    return by_run[0][:, None] if len(by_run) == 1 else np.stack(by_run, 1)
