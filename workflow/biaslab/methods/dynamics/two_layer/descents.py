"""SGD, label-noise SGD and 1-SAM on a two-layer network, one sample a step.

After Gatmiry, Li, Reddi and Jegelka (2024). A run diverges when a residual passes a million times
the size of the labels and of the first residuals.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from biaslab._numeric import require_from_zero
from biaslab._streams import stream
from biaslab.data.synthetic.two_layer import TwoLayerProblem
from biaslab.methods.dynamics.batching import Seeds, distinct_seeds, one_or_many, stack
from biaslab.methods.dynamics.stepping import COMPILED_BLOCK, TORCH_BLOCK, RunStates, follow
from biaslab.methods.dynamics.trajectory import Descent, Trajectory

__all__ = ["label_noise_sgd", "one_sam", "two_layer_sgd"]

_Problems = Sequence[TwoLayerProblem]


@one_or_many
def two_layer_sgd(
    problems: _Problems, descent: Descent, *, weight_decay: float = 0.0, seed: Seeds = 0
) -> list[Trajectory]:
    """W ← (1 − ηλ)W − η(f(x) − y)∇f(x), on a sample drawn with replacement.

    problems: one TwoLayerProblem, or a list, which gives a list of trajectories.
    descent: η, the steps and the device.
    weight_decay: λ.
    seed: draws the samples. It may be a list, one per run.
    """
    return _train(problems, descent, seed, 0.0, 0.0, weight_decay)


@one_or_many
def label_noise_sgd(
    problems: _Problems,
    descent: Descent,
    *,
    noise: float = 1.0,
    weight_decay: float = 0.0,
    seed: Seeds = 0,
) -> list[Trajectory]:
    """SGD on the label y ± `noise`. The sign is new at every step; a fixed one is just another y.

    `problems`, `descent`, `weight_decay` and `seed` are as in two_layer_sgd.
    """
    return _train(problems, descent, seed, noise, 0.0, weight_decay)


@one_or_many
def one_sam(
    problems: _Problems,
    descent: Descent,
    *,
    radius: float = 0.1,
    weight_decay: float = 0.0,
    seed: Seeds = 0,
) -> list[Trajectory]:
    """SGD with the sample's gradient taken at W + `radius`·sign(f − y)·∇f/‖∇f‖, and sign(0) = 1.

    That is the direction of the loss's gradient, but stays defined at a zero residual.
    `problems`, `descent`, `weight_decay` and `seed` are as in two_layer_sgd.
    """
    return _train(problems, descent, seed, 0.0, radius, weight_decay)


def _train(
    problems: _Problems,
    descent: Descent,
    seed: Seeds,
    noise: float,
    radius: float,
    weight_decay: float,
) -> list[Trajectory]:
    require_from_zero(noise=noise, radius=radius, weight_decay=weight_decay)
    rule = [float(value) for value in (descent.learning_rate, noise, radius, weight_decay)]
    limits = np.array([_limit(problem) for problem in problems])
    seeds, sources = distinct_seeds(seed)
    streams = [stream(each, "samples") for each in seeds]
    take_steps: Callable[..., RunStates]
    if descent.uses_torch:
        from biaslab.methods.dynamics.two_layer.torch_steps import TorchTwoLayerSteps

        take_steps, block = TorchTwoLayerSteps(problems, limits, descent.device), TORCH_BLOCK
    else:
        from biaslab.methods.dynamics.two_layer.kernel import CompiledTwoLayerSteps

        take_steps, block = CompiledTwoLayerSteps(problems, limits, descent.steps), COMPILED_BLOCK

    def advance(steps: int) -> RunStates:
        # One draw holds the sample and, in its last bit, the sign of the noise.
        draws = np.array([rng.integers(2 * len(problems[0].y), size=steps) for rng in streams])
        return take_steps(draws, sources, *rule)

    def loss(run: int, weights: np.ndarray) -> float:
        return float(problems[run].loss(weights))

    runs = follow(advance, loss, stack(problems, "start"), descent, block)
    # No step looked at the last iterate.
    return [
        run if _largest_residual(problem, run.final) <= limit else replace(run, outcome="diverged")
        for problem, run, limit in zip(problems, runs, limits, strict=True)
    ]


def _limit(problem: TwoLayerProblem) -> float:
    size = 1 + abs(problem.y).max() + _largest_residual(problem, problem.start)
    # Capped, so that the step from a residual within the limit cannot overflow.
    return float(np.fmin(1e6 * size, 1e100))


def _largest_residual(problem: TwoLayerProblem, weights: np.ndarray) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(abs(problem.residuals(weights)).max())
