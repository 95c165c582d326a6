"""Ways to get a batch's G = (1/m) Σ (⟨Xᵢ, UUᵀ⟩ − yᵢ) Xᵢ, for a stack of sensing problems.

Each draws its random numbers for one run and several steps on the CPU, and then turns one step's
draws for all runs into G on the device. D is UUᵀ minus an environment's signal.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np
import torch
from torch import Tensor

from biaslab._streams import stream
from biaslab.data.sensing import SensingProblem
from biaslab.methods._batching import stack

_Draws = list[np.ndarray]


class Streams:
    """Environments have their own stream, so that samplers can be compared on the same ones."""

    def __init__(self, seed: int) -> None:
        self.environments = stream(seed, "environments")
        self.measurements = stream(seed, "measurements")
        self.residuals = stream(seed, "residuals")


class Batches(ABC):
    """`rows` is the batch size m. A `pooled` batch draws an environment for each row."""

    def __init__(
        self, problems: Sequence[SensingProblem], rows: int, pooled: bool, centre: bool, device: str
    ) -> None:
        self.first, self.rows, self.pooled, self.centre = problems[0], rows, pooled, centre
        self.dimension, self.rank = self.first.spurious_basis.shape
        self.invariant, self.basis, self.noise = (
            torch.tensor(stack(problems, name), device=device)
            for name in ("invariant", "spurious_basis", "noise")
        )

    @property
    @abstractmethod
    def numbers_per_step(self) -> int:
        """Roughly, for one run."""

    @abstractmethod
    def draw(self, problem: SensingProblem, streams: Streams, first: int, steps: int) -> _Draws:
        """Arrays with a leading axis of steps. `first` is the number of steps already drawn."""

    @abstractmethod
    def gradient(self, u: Tensor, *draws: Tensor) -> Tensor:
        """G or any matrix whose symmetric part it is."""

    def _strengths(
        self, problem: SensingProblem, streams: Streams, first: int, steps: int
    ) -> np.ndarray:
        """steps × environments in a batch × rank."""
        count = self.rows if self.pooled else 1
        drawn = problem.draw_strengths(streams.environments, steps * count, first * count)
        return drawn.reshape(steps, count, self.rank)

    def _gap(self, u: Tensor) -> Tensor:
        return torch.baddbmm(self.invariant, u, u.mT, beta=-1)

    def _spurious(self, strengths: Tensor) -> Tensor:
        return (self.basis * strengths[:, None]) @ self.basis.mT

    def _on_spurious(self, matrices: Tensor) -> Tensor:
        """vₖᵀ·matrix·vₖ for each column of V*."""
        return (matrices @ self.basis * self.basis).sum(-2)


class Population(Batches):
    """m = ∞. Then G = D, plus tr(D)·I/2 for quadratic measurements that are not centred."""

    @property
    def numbers_per_step(self) -> int:
        return self.rank

    def draw(self, problem: SensingProblem, streams: Streams, first: int, steps: int) -> _Draws:
        if self.pooled:
            return [np.full((steps, self.rank), float(problem.spurious_mean))]
        return [self._strengths(problem, streams, first, steps)[:, 0]]

    def gradient(self, u: Tensor, *draws: Tensor) -> Tensor:
        difference = self._gap(u) - self._spurious(draws[0])
        if self.first.measurement == "quadratic" and not self.centre:
            diagonal = difference.diagonal(0, -2, -1)
            diagonal += diagonal.sum(-1, keepdim=True) / 2
        return difference


class ExactByEnvironment(Batches):
    """G's exact distribution, in O(d²) for each environment in the batch.

    Its residuals are N(0, v) with v = ‖D‖² + σ², so their squares sum to c·v for a χ² draw c.
    The parts of the Xᵢ off D are independent of them, and sum to one Gaussian W. With the same c,

        m·G = c·D + √(c·v)·[W − (1 − σ/√v)·⟨W, D⟩·D/‖D‖²].

    A pooled batch is the sum over the two-point law's environments, with multinomial row counts.
    """

    @property
    def numbers_per_step(self) -> int:
        return self.dimension**2 * (2**self.rank if self.pooled else 1)

    def draw(self, problem: SensingProblem, streams: Streams, first: int, steps: int) -> _Draws:
        if self.pooled:
            signs = np.array(list(product([1.0, -1.0], repeat=self.rank)))
            strengths = np.tile(
                problem.spurious_mean + problem.heterogeneity * signs, (steps, 1, 1)
            )
            shares = np.full(len(signs), 1 / len(signs))
            counts = streams.environments.multinomial(self.rows, shares, steps)
        else:
            strengths = self._strengths(problem, streams, first, steps)
            counts = np.full((steps, 1), self.rows)
        chi_square = 2 * streams.residuals.standard_gamma(counts / 2)
        z = streams.measurements.standard_normal((*counts.shape, *problem.start.shape))
        return [strengths, chi_square, z]

    def gradient(self, u: Tensor, *draws: Tensor) -> Tensor:
        strengths, chi_square, z = draws
        basis, noise = self.basis[:, None], self.noise[:, None]
        difference = self._gap(u)[:, None] - (basis * strengths[:, :, None]) @ basis.mT
        square = _inner(difference, difference)
        deviation = (square + noise.square()).sqrt()
        # (√v − σ)/‖D‖² = 1/(√v + σ), which has no cancellation and is defined at D = 0.
        along = _inner(z, difference) / (deviation + noise).clamp(min=1e-300)
        root = chi_square.sqrt()
        total = difference * ((chi_square - root * along) / self.rows)[..., None, None]
        total.addcmul_(z, (root * deviation / self.rows)[..., None, None])
        return total.sum(1) if self.pooled else total[:, 0]


class ExactByProjection(Batches):
    """G's exact distribution for a pooled batch under any law, in O(m·r + r·d²).

    Every row's D lies in the span of the vₖvₖᵀ and of the rest of UUᵀ − A*. Only the r + 1
    coordinates of each Xᵢ in that span touch its residual; the others sum to one Gaussian.
    """

    @property
    def numbers_per_step(self) -> int:
        return self.dimension**2 + 2 * self.rows * (self.rank + 1)

    def draw(self, problem: SensingProblem, streams: Streams, first: int, steps: int) -> _Draws:
        return [
            self._strengths(problem, streams, first, steps),
            streams.residuals.standard_normal((steps, self.rows, self.rank + 2)),
            streams.measurements.standard_normal((steps, *problem.start.shape)),
        ]

    def gradient(self, u: Tensor, *draws: Tensor) -> Tensor:
        strengths, normals, z = draws
        on_spurious, on_rest, label_noise = normals[..., 2:], normals[..., 1], normals[..., 0]
        gap = self._gap(u)
        coordinates = self._on_spurious(gap)
        rest = gap - self._spurious(coordinates)
        length = _inner(rest, rest).sqrt()
        rest = rest / length.clamp(min=1e-300)[:, None, None]

        residuals = (on_spurious * (coordinates[:, None] - strengths)).sum(-1)
        residuals += length[:, None] * on_rest - self.noise[:, None] * label_noise
        off_span = residuals.norm(dim=-1)[:, None, None] * z
        spurious = (residuals[:, None] @ on_spurious)[:, 0] - self._on_spurious(off_span)
        along_rest = (residuals * on_rest).sum(-1) - _inner(off_span, rest)
        return (off_span + self._spurious(spurious) + along_rest[:, None, None] * rest) / self.rows


class Explicit(Batches):
    """New measurements, written out, in O(m·d²)."""

    @property
    def numbers_per_step(self) -> int:
        return self.rows * (prod(self.first.input_shape) + self.rank + 1)

    def draw(self, problem: SensingProblem, streams: Streams, first: int, steps: int) -> _Draws:
        return [
            self._strengths(problem, streams, first, steps),
            streams.measurements.standard_normal((steps, self.rows, *problem.input_shape)),
            streams.residuals.standard_normal((steps, self.rows)),
        ]

    def gradient(self, u: Tensor, *draws: Tensor) -> Tensor:
        strengths, x, label_noise = draws
        if self.first.measurement == "quadratic":
            on_spurious = (x @ self.basis).square()
        else:
            on_spurious = x.flatten(2) @ (self.basis[:, :, None] * self.basis[:, None]).flatten(
                1, 2
            )
        rest_of_labels = (on_spurious * strengths).sum(-1) + self.noise[:, None] * label_noise
        return _measured(self._gap(u), x, rest_of_labels, self.centre)


class Fixed(Batches):
    """Rows of the problem's own data set, drawn with replacement. `rows` is 0 to take them all."""

    def __init__(
        self, problems: Sequence[SensingProblem], rows: int, pooled: bool, centre: bool, device: str
    ) -> None:
        super().__init__(problems, rows, pooled, centre, device)
        x, y = (torch.tensor(stack(problems, name), device=device) for name in "xy")
        self.environments, self.stored = y.shape[1:]
        self.x, self.y = x.flatten(1, 2), y.flatten(1, 2)

    @property
    def numbers_per_step(self) -> int:
        return self.rows or self.stored

    def draw(self, problem: SensingProblem, streams: Streams, first: int, steps: int) -> _Draws:
        if self.pooled:
            return [streams.measurements.integers(self.y.shape[1], size=(steps, self.rows))]
        if problem.law == "alternating":
            environments = np.arange(first, first + steps) % self.environments
        else:
            environments = streams.environments.integers(self.environments, size=steps)
        rows = streams.measurements.integers(self.stored, size=(steps, self.rows))
        return [
            environments[:, None] * self.stored + (rows if self.rows else np.arange(self.stored))
        ]

    def gradient(self, u: Tensor, *draws: Tensor) -> Tensor:
        if self.pooled and not self.rows:
            return _measured(u @ u.mT, self.x, self.y, self.centre)
        chosen = torch.arange(len(u), device=u.device)[:, None], draws[0]
        return _measured(u @ u.mT, self.x[chosen], self.y[chosen], self.centre)


def _measured(estimate: Tensor, x: Tensor, y: Tensor, centre: bool) -> Tensor:
    """G from the matrices Z, or half of it from the vectors x, whose E⟨X, D⟩X holds 2D."""
    if x.ndim == 4:
        residuals = (x.flatten(2) @ estimate.flatten(1)[..., None])[..., 0] - y
    else:
        residuals = (x @ estimate * x).sum(-1) - y
    if centre:
        residuals = residuals - residuals.mean(-1, keepdim=True)
    weights = residuals / y.shape[1]
    if x.ndim == 4:
        return (weights[:, None] @ x.flatten(2)).view_as(estimate)
    return x.mT @ (x * weights[..., None] / 2)


def _inner(first: Tensor, second: Tensor) -> Tensor:
    return torch.linalg.vecdot(first.flatten(-2), second.flatten(-2))
