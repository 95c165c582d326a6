"""Samplers that draw a batch's G from its exact law, without forming its m measurements."""

from itertools import product

import numpy as np
import torch
from torch import Tensor

from biaslab.methods.dynamics.sensing.batches import Batches, Draws, Streams, symmetric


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

    def draw(self, streams: Streams, first: int, steps: int) -> Draws:
        if self.pooled:
            signs = np.array(list(product([1.0, -1.0], repeat=self.rank)))
            swings = np.tile(signs, (steps, 1, 1))
            shares = np.full(len(signs), 1 / len(signs))
            counts = streams.environments.multinomial(self.rows, shares, steps)
        else:
            swings = self._swings(streams, first, steps)
            counts = np.full((steps, 1), self.rows)
        chi_square = 2 * streams.residuals.standard_gamma(counts / 2)
        z = streams.measurements.standard_normal((*counts.shape, *self.first.start.shape))
        return [swings, chi_square[..., None, None], z]

    def for_seeds(self, *draws: Tensor) -> list[Tensor]:
        """Swings, c/m, and √c·W/m."""
        swings, chi_square, z = draws
        return [swings, chi_square / self.rows, (z + z.mT).mul_(chi_square.sqrt() / 2 / self.rows)]

    def for_runs(self, *draws: Tensor) -> list[Tensor]:
        swings, share, w = draws
        # Above 0, so that D = 0 needs no care.
        noise = self.noise.clamp(min=1e-300).view(-1, 1, 1, 1, 1).expand_as(share)
        parts = [self._signals(swings), share, w, noise]
        return parts if self.pooled else [part[:, :, 0] for part in parts]

    def gradient(self, u: Tensor, *draws: Tensor) -> Tensor:
        signal, share, w, noise = draws
        if self.pooled:
            difference = torch.bmm(u, u.mT)[:, None] - signal
        else:
            difference = torch.baddbmm(signal, u, u.mT, beta=-1)
        deviation = torch.linalg.vector_norm(difference, dim=(-2, -1), keepdim=True).hypot_(noise)
        # (√v − σ)/‖D‖² = 1/(√v + σ), which has no cancellation.
        along = (w * difference).sum((-2, -1), keepdim=True)
        difference *= share.addcdiv(along, deviation + noise, value=-1)
        difference.addcmul_(w, deviation)
        return difference.sum(1) if self.pooled else difference


class ExactByProjection(Batches):
    """G's exact distribution for a pooled batch under any law, in O(m·r + r·d²).

    Every row's D lies in the span of the vₖvₖᵀ and of the rest of UUᵀ − A*. Only the r + 1
    coordinates of each Xᵢ in that span touch its residual; the others sum to one Gaussian.
    """

    @property
    def numbers_per_step(self) -> int:
        return self.dimension**2 + 2 * self.rows * (self.rank + 1)

    def draw(self, streams: Streams, first: int, steps: int) -> Draws:
        return [
            self._swings(streams, first, steps),
            streams.residuals.standard_normal((steps, self.rows, self.rank + 2)),
            streams.measurements.standard_normal((steps, *self.first.start.shape)),
        ]

    def for_seeds(self, *draws: Tensor) -> list[Tensor]:
        return [*draws[:2], symmetric(draws[2])]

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


def _inner(first: Tensor, second: Tensor) -> Tensor:
    return torch.linalg.vecdot(first.flatten(-2), second.flatten(-2))
