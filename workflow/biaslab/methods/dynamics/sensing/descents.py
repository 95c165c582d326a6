"""HeteroSGD, PooledSGD and PooledGD for matrix sensing, after Xu, Gu and Fang (2024).

Each step is U ← U − ηGU with G = (1/m) Σ (⟨Xᵢ, UUᵀ⟩ − yᵢ) Xᵢ. GU is the gradient of
Σ residual²/4m, so autograd on half the mean square would double η. Quadratic measurements halve G
once more. A run has diverged once an entry of U passes 1000.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from biaslab._numeric import require_choice, require_counts
from biaslab.data.synthetic.sensing import SensingProblem
from biaslab.methods.dynamics.batching import Seeds, distinct_seeds, one_or_many, seed_list, stack
from biaslab.methods.dynamics.sensing.batches import Batches, Explicit, Fixed, Population, Streams
from biaslab.methods.dynamics.sensing.exact import ExactByEnvironment, ExactByProjection
from biaslab.methods.dynamics.sensing.torch_steps import TorchSensingSteps
from biaslab.methods.dynamics.stepping import RUNNING, TORCH_BLOCK, RunStates, follow
from biaslab.methods.dynamics.trajectory import Descent, Trajectory

__all__ = ["hetero_sgd", "pooled_gd", "pooled_sgd"]

_Problems = Sequence[SensingProblem]
_LIMIT = 1e3
# What is drawn at once should stay in the CPU's cache.
_NUMBERS_PER_DRAW = 2**17
# Larger matrices leave nothing for a kernel to save.
_LARGEST_COMPILED = 64
_MOST_NUMBERS_PER_STEP = 2**23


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

    problems: one SensingProblem, or a list, which gives a list of trajectories.
    descent: η, the steps and the device.
    batch_size: None takes all of the environment: its population, or its rows of a fixed data set.
    sampler: `exact` draws the gradient from its exact distribution without forming measurements,
        which is valid only if they are Gaussian and new at every step. `explicit` forms them.
        `auto` is exact wherever that is valid.
    centre: subtract the batch's mean residual, which removes the bias of quadratic measurements.
        This is not the paper's algorithm.
    seed: draws the batches. It may be a list, one per run.
    """
    return _train(problems, descent, seed, batch_size, sampler, False, centre)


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
    """Each row of a batch comes from an environment of its own.

    `problems`, `descent`, `batch_size`, `sampler`, `centre` and `seed` are as in hetero_sgd.
    """
    require_counts(batch_size=batch_size)
    return _train(problems, descent, seed, batch_size, sampler, True, centre)


@one_or_many
def pooled_gd(problems: _Problems, descent: Descent, *, centre: bool = False) -> list[Trajectory]:
    """The gradient over all environments: of the population, or of the whole fixed data set.

    `problems`, `descent` and `centre` are as in hetero_sgd.
    """
    return _train(problems, descent, [0] * len(problems), None, "auto", True, centre)


def _train(
    problems: _Problems,
    descent: Descent,
    seed: Seeds,
    batch_size: int | None,
    sampler: str,
    pooled: bool,
    centre: bool,
) -> list[Trajectory]:
    kind = _choose(problems[0], batch_size, sampler, pooled, centre)
    options = (batch_size or 0, pooled, centre, descent.device)
    numbers = kind(problems[:1], *options).numbers_per_step
    # Large explicit batches leave room for only a few runs at a time.
    together, runs = max(1, _MOST_NUMBERS_PER_STEP // numbers), []
    seeds = seed_list(seed)
    for first in range(0, len(problems), together):
        some, their_seeds = problems[first : first + together], seeds[first : first + together]
        steps = _Steps(some, their_seeds, kind(some, *options), descent)
        runs += follow(steps, partial(_loss, some), stack(some, "start"), descent, TORCH_BLOCK)
    return runs


def _loss(problems: _Problems, run: int, u: np.ndarray) -> float:
    """‖UUᵀ − the environments' mean signal‖²/4: the part of the expected loss that U can change."""
    return float(np.square(u @ u.T - problems[run].pooled).sum() / 4)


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


class _Steps:
    """Draws for a few steps at a time, and hands them to a back end."""

    def __init__(
        self, problems: _Problems, seeds: list[int], batches: Batches, descent: Descent
    ) -> None:
        distinct, sources = distinct_seeds(seeds)
        self._streams, self._batches, self._drawn = list(map(Streams, distinct)), batches, 0
        self._on_cpu, rate = str(descent.device) == "cpu", descent.learning_rate
        has_kernel = type(batches) is ExactByEnvironment and batches.dimension <= _LARGEST_COMPILED
        self._engine: Any
        if has_kernel and not descent.uses_torch:
            from biaslab.methods.dynamics.sensing.kernel import CompiledSensingSteps

            self._engine = CompiledSensingSteps(problems, sources, rate / batches.rows, _LIMIT)
            copies = len(distinct)
        else:
            self._engine = TorchSensingSteps(problems, sources, batches, rate, _LIMIT)
            copies = len(seeds)
        self._steps_per_draw = max(1, _NUMBERS_PER_DRAW // (batches.numbers_per_step * copies))

    def __call__(self, steps: int) -> RunStates:
        for done in range(0, steps, self._steps_per_draw):
            count = min(self._steps_per_draw, steps - done)
            by_seed = [self._batches.draw(each, self._drawn, count) for each in self._streams]
            self._drawn += count
            self._engine.take(*map(_stacked, zip(*by_seed, strict=True)))
            if self._on_cpu and not (self._engine.progress.status == RUNNING).any():
                break
        return self._engine.progress


def _stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return arrays[0][None] if len(arrays) == 1 else np.stack(arrays)
