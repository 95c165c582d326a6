"""Matrix sensing in environments that share one low-rank signal and add another of their own."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from biaslab._numeric import (
    finite_floats,
    require_choice,
    require_counts,
    require_from_zero,
    require_positive,
)
from biaslab._streams import stream

__all__ = ["SensingProblem", "sensing_problem"]

LAWS = ("two_point", "interval", "alternating")


@dataclass(frozen=True, eq=False)
class SensingProblem:
    """y = ⟨X, A* + V*·diag(s)·V*ᵀ⟩ + noise·ξ with A* = U*·diag(eigenvalues)·U*ᵀ, fitted by UUᵀ.

    invariant_basis, spurious_basis: U* and V*, each with orthonormal columns.
    start: the first U, d × d.
    law: how an environment draws s, with μ = `spurious_mean` and M = `heterogeneity`. Each entry
        is μ ± M (`two_point`) or uniform between those (`interval`), or all entries are μ + M and
        μ − M in turn (`alternating`).
    measurement: X is (Z + Zᵀ)/2 for a standard normal Z (`gaussian`), or xxᵀ (`quadratic`).
    x, y: a fixed data set, environments × rows × ..., where x holds each Z or each vector.
        Without one, every step takes new measurements.
    """

    invariant_basis: np.ndarray
    spurious_basis: np.ndarray
    eigenvalues: np.ndarray
    start: np.ndarray
    _: KW_ONLY
    heterogeneity: float = 10.0
    spurious_mean: float = 1.0
    law: str = "two_point"
    noise: float = 0.0
    measurement: str = "gaussian"
    x: np.ndarray | None = None
    y: np.ndarray | None = None

    def __post_init__(self) -> None:
        require_from_zero(heterogeneity=self.heterogeneity, noise=self.noise)
        finite_floats(self.spurious_mean, "spurious_mean", ())
        require_choice("law", self.law, LAWS)
        require_choice("measurement", self.measurement, ("gaussian", "quadratic"))
        dimension, rank = self._convert("invariant_basis", None, None).shape
        self._convert("spurious_basis", dimension, None)
        self._convert("eigenvalues", rank)
        self._convert("start", dimension, dimension)
        for name in ("invariant_basis", "spurious_basis"):
            basis = getattr(self, name)
            if not np.allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-6):
                raise ValueError(f"{name} must have orthonormal columns. Take its QR factor.")
        if (self.x is None) != (self.y is None):
            raise ValueError("A fixed data set needs both x and y.")
        if self.y is not None:
            self._convert("x", *self._convert("y", None, None).shape, *self.input_shape)

    def _convert(self, name: str, *shape: int | None) -> np.ndarray:
        array = finite_floats(getattr(self, name), name, shape)
        object.__setattr__(self, name, array)
        return array

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.start.shape[: 2 if self.measurement == "gaussian" else 1]

    @property
    def invariant(self) -> np.ndarray:
        """A*."""
        return (self.invariant_basis * self.eigenvalues) @ self.invariant_basis.T

    @property
    def pooled(self) -> np.ndarray:
        """A* plus the mean spurious signal."""
        return self.invariant + self.spurious_mean * self.spurious_basis @ self.spurious_basis.T

    def draw_strengths(self, rng: np.random.Generator, count: int, first: int = 0) -> np.ndarray:
        """The s of `count` environments, one per row. `first` is how many came before."""
        rank = self.spurious_basis.shape[1]
        if self.law == "alternating":
            swing = np.tile(1.0 - 2 * (np.arange(first, first + count) % 2)[:, None], rank)
        else:
            swing = 2 * rng.random((count, rank)) - 1
        if self.law == "two_point":
            swing = np.copysign(1.0, swing)
        return self.spurious_mean + self.heterogeneity * swing

    def with_fixed_data(self, rows: int, pairs: int = 1, seed: int = 0) -> "SensingProblem":
        """Measure `rows` times in each of 2·`pairs` environments, once and for all.

        The two environments of a pair mirror each other around μ, so `pooled` stays their mean.
        """
        require_counts(rows=rows, pairs=pairs)
        drawn = self.draw_strengths(stream(seed, "fixed environments"), pairs)
        strengths = np.stack([drawn, 2 * self.spurious_mean - drawn], 1).reshape(2 * pairs, 1, -1)
        signals = self.invariant + (self.spurious_basis * strengths) @ self.spurious_basis.T
        rng = stream(seed, "fixed measurements")
        x = rng.standard_normal((2 * pairs, rows, *self.input_shape))
        if self.measurement == "gaussian":
            y = np.einsum("erij,eij->er", x, signals)
        else:
            y = (x @ signals * x).sum(-1)
        return replace(self, x=x, y=y + self.noise * rng.standard_normal(y.shape))


def sensing_problem(
    dimension: int = 30,
    invariant_rank: int = 1,
    spurious_rank: int = 1,
    *,
    condition_number: float = 1.0,
    orthogonal: bool = True,
    overlap: float = 0.0,
    initial_scale: float = 1e-3,
    seed: int = 0,
    **environments: Any,
) -> SensingProblem:
    """Random subspaces of a space of `dimension` d, and the start U = `initial_scale`·I.

    invariant_rank, spurious_rank: the columns of U* and of V*, which `seed` draws.
    condition_number: A*'s eigenvalues fall geometrically from 1 to its inverse.
    orthogonal: whether V* is drawn orthogonal to U*, or independently of it.
    overlap: then turns V*'s columns towards U*'s by the angle with that sine: the cosine between
        them, if they began orthogonal.
    environments: other keywords, for SensingProblem.
    """
    require_counts(dimension=dimension, invariant_rank=invariant_rank, spurious_rank=spurious_rank)
    require_positive(initial_scale=initial_scale, condition_number=condition_number)
    require_from_zero(overlap=overlap, below=1)
    if invariant_rank + spurious_rank > dimension:
        raise ValueError(
            f"dimension must be at least {invariant_rank + spurious_rank}, both ranks."
        )
    if condition_number < 1 or (condition_number > 1 and invariant_rank == 1):
        raise ValueError("condition_number must be 1, or above it with an invariant_rank from 2.")
    rng = stream(seed, "subspaces")
    invariant = _orthonormal(rng.standard_normal((dimension, invariant_rank)))
    spurious = rng.standard_normal((dimension, spurious_rank))
    if orthogonal:
        spurious -= invariant @ (invariant.T @ spurious)
    spurious, shared = _orthonormal(spurious), slice(min(invariant_rank, spurious_rank))
    spurious[:, shared] = (1 - overlap**2) ** 0.5 * spurious[:, shared]
    spurious[:, shared] += overlap * invariant[:, shared]
    return SensingProblem(
        invariant,
        _orthonormal(spurious),
        np.geomspace(1, 1 / condition_number, invariant_rank),
        initial_scale * np.eye(dimension),
        **environments,
    )


def _orthonormal(matrix: np.ndarray) -> np.ndarray:
    q, r = np.linalg.qr(matrix)
    return q * np.sign(np.diag(r))
