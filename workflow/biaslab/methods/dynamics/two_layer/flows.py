"""The flows that the two-layer network's SGD follows as its step size goes to 0."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from biaslab._numeric import Array, namespace, require_from_zero
from biaslab.data.synthetic.two_layer import TwoLayerProblem
from biaslab.methods.dynamics.batching import one_or_many, stack
from biaslab.methods.dynamics.ode import System, integrate
from biaslab.methods.dynamics.trajectory import Flow, Trajectory
from biaslab.models._activations import ACTIVATIONS, Activation

__all__ = ["sharpness_flow", "two_layer_gradient_flow"]

_Problems = Sequence[TwoLayerProblem]
# The rate at which the sharpness flow undoes the integrator's drift off the manifold.
_RESTORING_RATE = 5.0


@one_or_many
def two_layer_gradient_flow(
    problems: _Problems, flow: Flow, *, tolerance: float | None = 1e-14
) -> list[Trajectory]:
    """dW/dt = −∇L, on one or a list of `problems`. `flow` says how long and where to integrate.

    It has converged at the first kept time with L ≤ `tolerance`·(mean y² + first L). It also stops,
    as `not_converged`, where it comes to rest at a higher loss.
    """
    require_from_zero(tolerance=tolerance or 0)

    if problems[0].activation == "relu":
        raise ValueError("Flows need a smooth activation, which relu is not. Use two_layer_sgd.")
    field = partial(_negative_gradient, ACTIVATIONS[problems[0].activation])
    constants = [stack(problems, name) for name in ("x", "y", "second_layer")]

    def fits(run: int, weights: np.ndarray) -> bool:
        problem = problems[run]
        size = np.square(problem.y).mean() + problem.loss(problem.start)
        return bool(problem.loss(weights) <= tolerance * size)

    def has_ended(run: int, weights: np.ndarray) -> bool:
        descent = np.square(field(weights, *(each[run] for each in constants))).sum()
        return fits(run, weights) or bool(descent <= 1e-16 * problems[run].loss(weights))

    system = System(field, stack(problems, "start"), constants, stiff=True)
    if tolerance is None:
        return integrate(system, flow)
    runs = integrate(replace(system, has_converged=has_ended), flow)
    return [
        replace(run, outcome="converged" if fits(index, run.final) else "not_converged")
        for index, run in enumerate(runs)
    ]


@one_or_many
def sharpness_flow(problems: _Problems, flow: Flow) -> list[Trajectory]:
    """dW/dτ = −∇S, projected on the manifold of zero loss. S is `metrics.sharpness`.

    It is the limit of label-noise SGD and of 1-SAM; `theory.flow_time` turns their steps into τ.
    τ = 0 is where gradient flow from the problem's start ends. If that does not fit the labels,
    the outcome is `not_converged`. The inputs must be linearly independent, and φ smooth.
    `problems` and `flow` are as in two_layer_gradient_flow.
    """
    if not all(problem.has_independent_inputs for problem in problems):
        raise ValueError(
            "The sharpness flow needs linearly independent inputs, so no more samples than "
            "dimensions. Use label_noise_sgd or one_sam on these."
        )
    settled = settle(problems, flow.backend, flow.device)
    runs = [Trajectory(np.zeros(1), run.final[None], "not_converged") for run in settled]
    if fitted := [index for index, run in enumerate(settled) if run.outcome == "converged"]:
        starts = [replace(problems[index], start=settled[index].final) for index in fitted]
        for index, run in zip(fitted, _slide(starts, flow), strict=True):
            runs[index] = run
    return runs


def settle(problems: _Problems, backend: str, device: str) -> list[Trajectory]:
    """Gradient flow until it reaches zero loss."""
    checks = 2.0 ** np.arange(20)
    flow = Flow(checks[-1], keep=checks, backend=backend, device=device, rtol=1e-10)
    return two_layer_gradient_flow(problems, flow)


def _slide(problems: _Problems, flow: Flow) -> list[Trajectory]:
    """Integrate the m × n features, since W moves only within the span of the inputs."""
    x = stack(problems, "x")
    system = System(
        partial(_flatter, ACTIVATIONS[problems[0].activation]),
        stack(problems, "start") @ x.mT,
        [x @ x.mT, stack(problems, "y"), stack(problems, "second_layer")],
        stiff=True,
    )
    return [
        replace(run, weights=each.start + (run.weights - run.weights[0]) @ np.linalg.pinv(each.x).T)
        for each, run in zip(problems, integrate(system, flow), strict=True)
    ]


def _negative_gradient(
    phi: Activation, weights: Array, x: Array, y: Array, second_layer: Array
) -> Array:
    z, a = weights @ x.mT, second_layer[..., None]
    residuals = (a * phi.value(z)).sum(-2) - y
    return -(a * phi.first(z) * residuals[..., None, :]) @ x / y.shape[-1]


def _flatter(phi: Activation, z: Array, gram: Array, y: Array, second_layer: Array) -> Array:
    """dZ/dτ. The Lagrange multipliers, one per sample, make the residuals decay."""
    a = second_layer[..., None]
    jacobian, residuals = a * phi.first(z), (a * phi.value(z)).sum(-2) - y
    lengths = gram.diagonal(0, -2, -1)[..., None, :]
    gradient = 2 / y.shape[-1] * lengths * a * jacobian * phi.second(z)
    drift = (jacobian * (gradient @ gram)).sum(-2) - _RESTORING_RATE * residuals
    multipliers = _solve((jacobian.mT @ jacobian) * gram, drift[..., None])
    return (jacobian * multipliers.mT - gradient) @ gram


def _solve(matrix: Array, right: Array) -> Array:
    """torch's own `solve` waits for the device, to learn whether the matrix was singular."""
    linalg = namespace(matrix).linalg
    return linalg.solve(matrix, right) if linalg is np.linalg else linalg.solve_ex(matrix, right)[0]
