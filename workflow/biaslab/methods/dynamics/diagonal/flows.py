"""The flows that GD and momentum follow on a diagonal linear network. Step k is at time kη."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from biaslab._numeric import Array, namespace, require_choice, require_from_zero, require_positive
from biaslab.data.synthetic.diagonal import DiagonalProblem
from biaslab.methods.dynamics.batching import one_or_many, stack
from biaslab.methods.dynamics.ode import System, integrate
from biaslab.methods.dynamics.trajectory import Flow, Trajectory
from biaslab.theory._inertia import inertia

__all__ = ["diagonal_gradient_flow", "heavy_ball_flow", "nesterov_flow"]

_Problems = Sequence[DiagonalProblem]


@one_or_many
def diagonal_gradient_flow(
    problems: _Problems, flow: Flow, *, momentum: float = 0.0, tolerance: float | None = None
) -> list[Trajectory]:
    """w′ = −∇L/(1 − μ): the first-order model of the `momentum` μ, which only changes the clock.

    `problems` is one DiagonalProblem or a list, and `flow` says how long and where to integrate.
    With a `tolerance`, it stops at the first kept time with a loss under that share of the first.
    """
    require_from_zero(momentum=momentum, tolerance=tolerance or 0, below=1)

    def has_converged(run: int, weights: np.ndarray) -> bool:
        problem = problems[run]
        return bool(problem.loss(weights) <= tolerance * problem.loss(problem.start))

    start = stack(problems, "start")
    system = System(
        lambda weights, x, y: _gradient(weights, x, y) / (momentum - 1),
        start,
        [stack(problems, "x"), stack(problems, "y")],
        None if tolerance is None else has_converged,
        size=start.min(),
    )
    return integrate(system, flow)


@one_or_many
def heavy_ball_flow(
    problems: _Problems,
    flow: Flow,
    *,
    learning_rate: float,
    momentum: float = 0.9,
    velocity: str = "matched",
) -> list[Trajectory]:
    """αw″ + w′ + ∇L/(1 − μ) = 0, with α = η(1 + μ)/2(1 − μ).

    η is the `learning_rate` and μ the `momentum`. From `velocity="rest"` it is within O(η) of
    heavy ball. The `matched` w′(0) = −∇L/(1 + μ) makes that O(η²), except over the first few steps.
    `problems` and `flow` are as in diagonal_gradient_flow.
    """
    mass = inertia(learning_rate, momentum)
    return _second_order(problems, flow, mass, momentum, velocity, -1 / (1 + momentum))


@one_or_many
def nesterov_flow(
    problems: _Problems,
    flow: Flow,
    *,
    learning_rate: float,
    momentum: float = 0.9,
    velocity: str = "matched",
) -> list[Trajectory]:
    """As heavy_ball_flow, with α = ηc/2(1 − μ) and w′(0) = (2μ − 1)∇L/c, for c = 1 − μ + 2μ².

    It takes the same `problems`, `flow`, `learning_rate`, `momentum` and `velocity`.
    """
    mass = inertia(learning_rate, momentum, nesterov=True)
    matched = (2 * momentum - 1) / (1 - momentum + 2 * momentum**2)
    return _second_order(problems, flow, mass, momentum, velocity, matched)


def _second_order(
    problems: _Problems, flow: Flow, mass: float, momentum: float, velocity: str, matched: float
) -> list[Trajectory]:
    require_positive(learning_rate=mass)
    require_choice("velocity", velocity, ("matched", "rest"))
    start, x, y = (stack(problems, name) for name in ("start", "x", "y"))
    speed = (matched if velocity == "matched" else 0) * _gradient(start, x, y)
    field = partial(_accelerate, mass, momentum)
    runs = integrate(System(field, np.stack([start, speed], 1), [x, y], size=start.min()), flow)
    return [replace(run, weights=run.weights[:, 0]) for run in runs]


def _accelerate(mass: float, momentum: float, state: Array, x: Array, y: Array) -> Array:
    weights, speed = state[..., 0, :, :], state[..., 1, :, :]
    force = -speed - _gradient(weights, x, y) / (1 - momentum)
    return namespace(state).stack([speed, force / mass], -3)


def _gradient(weights: Array, x: Array, y: Array) -> Array:
    u, v = weights[..., :1, :], weights[..., 1:, :]
    in_theta = ((u * u - v * v) @ x.mT - y[..., None, :]) @ x * (2 / y.shape[-1])
    return namespace(weights).concatenate([in_theta * u, -in_theta * v], -2)
