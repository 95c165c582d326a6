"""GD, SGD, heavy ball and Nesterov on a diagonal linear network, after Lyu, Wang, Wang and Zhu."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from biaslab._numeric import require_counts, require_from_zero, to_numpy
from biaslab._streams import stream
from biaslab.data.synthetic.diagonal import DiagonalProblem
from biaslab.methods.dynamics.batching import Seeds, distinct_seeds, one_or_many, stack
from biaslab.methods.dynamics.diagonal.state import State, UpdateRule
from biaslab.methods.dynamics.stepping import COMPILED_BLOCK, TORCH_BLOCK, RunStates, follow
from biaslab.methods.dynamics.trajectory import Descent, DiagonalTrajectory

__all__ = ["diagonal_gd", "diagonal_sgd", "heavy_ball", "nesterov"]

_Problems = Sequence[DiagonalProblem]
_CALM_PASSES = 50


@one_or_many
def diagonal_gd(
    problems: _Problems, descent: Descent, *, tolerance: float | None = 1e-14
) -> list[DiagonalTrajectory]:
    """w ← w − η∇L(w), for w = (u, v). It has diverged once the loss is 1e12 times its first size.

    problems: one DiagonalProblem, or a list, which gives a list of trajectories.
    descent: η, the steps and the device.
    tolerance: it has converged once the loss has stayed under this share of the first for 50 passes
        over the data, since momentum oscillates. With None it takes all its steps.

    >>> problem = DiagonalProblem(np.array([[1.0, 0.0]]), np.array([2.0]))
    >>> problem.predictor(diagonal_gd(problem, Descent(0.05, 1000)).final).round(6).tolist()
    [2.0, 0.0]
    """
    return _train(problems, descent, tolerance)


@one_or_many
def diagonal_sgd(
    problems: _Problems,
    descent: Descent,
    *,
    batch_size: int = 1,
    tolerance: float | None = 1e-14,
    seed: Seeds = 0,
) -> list[DiagonalTrajectory]:
    """GD on the mean loss of `batch_size` rows, drawn with replacement.

    `problems`, `descent` and `tolerance` are as in diagonal_gd. `seed` may be a list, one per run.
    """
    require_counts(batch_size=batch_size)
    return _train(problems, descent, tolerance, batch_size=batch_size, seed=seed)


@one_or_many
def heavy_ball(
    problems: _Problems, descent: Descent, *, momentum: float = 0.9, tolerance: float | None = 1e-14
) -> list[DiagonalTrajectory]:
    """p ← μp − η∇L(w) and w ← w + p, from p = 0: torch.optim.SGD(momentum=μ).

    μ is the `momentum`. `problems`, `descent` and `tolerance` are as in diagonal_gd.
    """
    return _train(problems, descent, tolerance, momentum)


@one_or_many
def nesterov(
    problems: _Problems, descent: Descent, *, momentum: float = 0.9, tolerance: float | None = 1e-14
) -> list[DiagonalTrajectory]:
    """p ← μp − η∇L(w + μp) and w ← w + p. torch's Nesterov stores w + μp instead of w.

    μ is the `momentum`. `problems`, `descent` and `tolerance` are as in diagonal_gd.
    """
    return _train(problems, descent, tolerance, momentum, look_ahead=momentum)


def _train(
    problems: _Problems,
    descent: Descent,
    tolerance: float | None,
    momentum: float = 0.0,
    look_ahead: float = 0.0,
    batch_size: int | None = None,
    seed: Seeds = 0,
) -> list[DiagonalTrajectory]:
    require_from_zero(momentum=momentum, tolerance=tolerance or 0, below=1)
    rows = len(problems[0].y)
    patience = _CALM_PASSES * math.ceil(rows / (batch_size or rows))
    rule = UpdateRule(float(descent.learning_rate), float(momentum), float(look_ahead), patience)
    bounds = np.array([_bounds(problem, tolerance) for problem in problems])
    seeds, sources = distinct_seeds(seed)
    streams = [stream(each, "batches") for each in seeds]
    steps: Any
    if descent.uses_torch:
        from biaslab.methods.dynamics.diagonal.torch_steps import TorchDiagonalSteps

        steps, block = TorchDiagonalSteps(problems, rule, bounds, descent.device), TORCH_BLOCK
    else:
        from biaslab.methods.dynamics.diagonal.kernel import CompiledDiagonalSteps

        steps, block = (
            CompiledDiagonalSteps(problems, rule, bounds, not batch_size),
            COMPILED_BLOCK,
        )

    def advance(count: int) -> RunStates:
        if batch_size is None:
            steps.take(count, None)
        else:
            drawn = [rng.integers(rows, size=(count, batch_size)) for rng in streams]
            steps.take(count, [drawn[source] for source in sources])
        return steps.state.progress

    def loss(run: int, weights: np.ndarray) -> float:
        return float(problems[run].loss(weights))

    at_the_end = "completed" if tolerance is None else "not_converged"
    runs = follow(advance, loss, stack(problems, "start"), descent, block, at_the_end)
    end = State(*map(to_numpy, steps.state))
    with np.errstate(over="ignore", invalid="ignore"):  # No step looked at the last iterate.
        bounded = [p.loss(w) for p, w in zip(problems, end.weights, strict=True)] <= bounds[:, 1]
    return [
        DiagonalTrajectory(
            run.times,
            run.weights,
            run.outcome if bounded[index] else "diverged",
            gradient_integral=descent.learning_rate * end.gradient_squares[index],
            crossed_zero=end.lowest[index] < 0,
            escape_step=None if end.counters[index, 2] < 0 else int(end.counters[index, 2]),
        )
        for index, run in enumerate(runs)
    ]


def _bounds(problem: DiagonalProblem, tolerance: float | None) -> tuple[float, float]:
    """The loss's target and its limit."""
    first = float(problem.loss(problem.start))
    size = first + np.square(problem.y).mean() + np.square(problem.scale * problem.x).mean()
    return -1.0 if tolerance is None else tolerance * first, 1e12 * size
