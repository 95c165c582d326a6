"""Ways to get a batch's G = (1/m) Σ (⟨Xᵢ, UUᵀ⟩ − yᵢ) Xᵢ, for a stack of sensing problems.

Each draws its random numbers for one seed and several steps on the CPU. On the device, it does for
all those steps at once whatever does not depend on U, and then gives each step's G for all runs.
D is UUᵀ minus an environment's signal.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from math import prod

import numpy as np
import torch
from torch import Tensor

from biaslab._streams import stream
from biaslab.data.synthetic.sensing import SensingProblem
from biaslab.methods.dynamics.batching import stack

Draws = list[np.ndarray]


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
        self.invariant, self.basis, self.noise, self.mean, self.heterogeneity = (
            torch.tensor(stack(problems, name), device=device)
            for name in ("invariant", "spurious_basis", "noise", "spurious_mean", "heterogeneity")
        )
        # vₖvₖᵀ for each column of V*, as runs × rank × d².
        self.outer = (self.basis.mT[..., None] * self.basis.mT[..., None, :]).flatten(2)
        self._standard = copy(self.first)  # Not `replace`, which would check it all again.
        vars(self._standard).update(spurious_mean=0, heterogeneity=1)

    @property
    @abstractmethod
    def numbers_per_step(self) -> int:
        """Roughly, for one run."""

    @abstractmethod
    def draw(self, streams: Streams, first: int, steps: int) -> Draws:
        """Arrays with a leading axis of steps. `first` is the number of steps already drawn."""

    def for_seeds(self, *draws: Tensor) -> list[Tensor]:
        """Work on draws of shape seeds × steps × ..., which is the same for every problem."""
        return list(draws)

    def for_runs(self, *draws: Tensor) -> list[Tensor]:
        """The work after that, on runs × steps × ... By default, the first holds swings."""
        return [self._strengths(draws[0]), *draws[1:]]

    @abstractmethod
    def gradient(self, u: Tensor, *draws: Tensor) -> Tensor:
        """G, which is symmetric."""

    def _swings(self, streams: Streams, first: int, steps: int) -> np.ndarray:
        """(s − μ)/M, as steps × environments in a batch × rank."""
        count = self.rows if self.pooled else 1
        drawn = self._standard.draw_strengths(streams.environments, steps * count, first * count)
        return drawn.reshape(steps, count, self.rank)

    def _strengths(self, swings: Tensor) -> Tensor:
        return self.mean.view(-1, 1, 1, 1).addcmul(self.heterogeneity.view(-1, 1, 1, 1), swings)

    def _signals(self, swings: Tensor) -> Tensor:
        """A* + V*·diag(s)·V*ᵀ, as runs × steps × environments × d × d."""
        strengths = self._strengths(swings).flatten(1, 2)
        flat = torch.baddbmm(self.invariant.flatten(1)[:, None], strengths, self.outer)
        return flat.view(*swings.shape[:3], self.dimension, self.dimension)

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
        return self.dimension**2

    def draw(self, streams: Streams, first: int, steps: int) -> Draws:
        if self.pooled:
            return [np.zeros((steps, 1, self.rank))]
        return [self._swings(streams, first, steps)]

    def for_runs(self, *draws: Tensor) -> list[Tensor]:
        return [self._signals(draws[0])[:, :, 0]]

    def gradient(self, u: Tensor, *draws: Tensor) -> Tensor:
        difference = torch.baddbmm(draws[0], u, u.mT, beta=-1)
        if self.first.measurement == "quadratic" and not self.centre:
            diagonal = difference.diagonal(0, -2, -1)
            diagonal += diagonal.sum(-1, keepdim=True) / 2
        return difference


class Explicit(Batches):
    """New measurements, written out, in O(m·d²)."""

    @property
    def numbers_per_step(self) -> int:
        return self.rows * (prod(self.first.input_shape) + self.rank + 1)

    def draw(self, streams: Streams, first: int, steps: int) -> Draws:
        return [
            self._swings(streams, first, steps),
            streams.measurements.standard_normal((steps, self.rows, *self.first.input_shape)),
            streams.residuals.standard_normal((steps, self.rows)),
        ]

    def for_seeds(self, *draws: Tensor) -> list[Tensor]:
        swings, x, label_noise = draws
        if self.first.measurement == "quadratic":
            x = x.mT.contiguous().mT  # Short vectors are slow unless the rows lie side by side.
        return [swings, x, label_noise]

    def gradient(self, u: Tensor, *draws: Tensor) -> Tensor:
        strengths, x, label_noise = draws
        if self.first.measurement == "quadratic":
            on_spurious = (self.basis.mT @ x.mT).square_().mT
        else:
            on_spurious = x.flatten(2) @ self.outer.mT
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
        return (self.rows or self.stored) + self.dimension**2

    def draw(self, streams: Streams, first: int, steps: int) -> Draws:
        if self.pooled:
            return [streams.measurements.integers(self.y.shape[1], size=(steps, self.rows))]
        if self.first.law == "alternating":
            environments = np.arange(first, first + steps) % self.environments
        else:
            environments = streams.environments.integers(self.environments, size=steps)
        rows = streams.measurements.integers(self.stored, size=(steps, self.rows))
        return [
            environments[:, None] * self.stored + (rows if self.rows else np.arange(self.stored))
        ]

    def for_runs(self, *draws: Tensor) -> list[Tensor]:
        """Row numbers among those of all runs."""
        return [
            draws[0]
            + self.y.shape[1] * torch.arange(len(self.y), device=self.y.device)[:, None, None]
        ]

    def gradient(self, u: Tensor, *draws: Tensor) -> Tensor:
        if self.pooled and not self.rows:
            return _measured(u @ u.mT, self.x, self.y, self.centre)
        x, y = (
            each.flatten(0, 1).index_select(0, draws[0].flatten()).unflatten(0, draws[0].shape)
            for each in (self.x, self.y)
        )
        return _measured(u @ u.mT, x, y, self.centre)


def _measured(estimate: Tensor, x: Tensor, y: Tensor, centre: bool) -> Tensor:
    """G from the matrices Z, or half of it from the vectors x, whose E⟨X, D⟩X holds 2D."""
    if x.ndim == 4:
        residuals = (estimate.flatten(1)[:, None] @ x.flatten(2).mT)[:, 0] - y
    else:
        residuals = (estimate @ x.mT).mul_(x.mT).sum(-2) - y
    if centre:
        residuals = residuals - residuals.mean(-1, keepdim=True)
    weights = residuals / y.shape[1]
    if x.ndim == 4:
        return symmetric((weights[:, None] @ x.flatten(2)).view_as(estimate))
    return x.mT @ (x * weights[..., None]) / 2


def symmetric(matrices: Tensor) -> Tensor:
    return (matrices + matrices.mT).div_(2)
