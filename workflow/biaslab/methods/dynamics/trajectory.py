"""How long and where to train, and what a run leaves behind."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral

import numpy as np

from biaslab._numeric import finite_floats, require_choice, require_counts, require_positive

__all__ = ["Descent", "DiagonalTrajectory", "Flow", "Trajectory"]


@dataclass(frozen=True, kw_only=True)
class _Options:
    keep: int | Sequence[float] | np.ndarray = 100
    backend: str = "auto"
    device: str = "cpu"

    @property
    def uses_torch(self) -> bool:
        return self.backend == "torch" or (self.backend == "auto" and str(self.device) != "cpu")

    def _times(self, end: float) -> np.ndarray:
        if isinstance(self.keep, Integral):
            return np.linspace(0, end, int(self.keep) + 1)
        return np.unique([0, *finite_floats(self.keep, "keep").clip(0, end).flat, end])

    def _check(self) -> None:
        require_choice("backend", self.backend, ("auto", "compiled", "torch"))
        if np.ndim(self.keep) == 0:
            require_counts(keep=self.keep)
        if self.device == "auto":
            raise ValueError("device must name one of torch's, such as cpu or cuda, not auto.")
        if self.backend == "compiled" and str(self.device) != "cpu":
            raise ValueError(f"The compiled back end runs on the CPU. Use torch on {self.device}.")


@dataclass(frozen=True)
class Descent(_Options):
    """Up to `steps` steps at one `learning_rate`, in float64.

    keep: how many evenly spaced iterates to keep after the start, or the steps at which to keep
        one. The first and the last are always kept.
    backend: `compiled` (numba), `torch` (all problems as one batch),
        or `auto`: compiled on the CPU and torch on any other `device`.
        Sensing has a kernel only for its usual sampler at small sizes, and uses torch otherwise.
    """

    learning_rate: float
    steps: int

    def __post_init__(self) -> None:
        require_positive(learning_rate=self.learning_rate)
        require_counts(steps=self.steps)
        self._check()

    @property
    def times(self) -> np.ndarray:
        return np.unique(self._times(self.steps).round().astype(np.int64))


@dataclass(frozen=True)
class Flow(_Options):
    """Up to `duration` of continuous time, with an adaptive step and the relative error `rtol`.

    `keep`, `backend` and `device` are as in Descent. The compiled back end is scipy's.
    """

    duration: float
    _: KW_ONLY
    rtol: float = 1e-9

    def __post_init__(self) -> None:
        require_positive(duration=self.duration, rtol=self.rtol)
        self._check()

    @property
    def times(self) -> np.ndarray:
        return self._times(self.duration)


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The kept `weights` along the first axis, at `times`: step numbers, or a flow's time.

    The weights are always finite. A descent that ends early ends with its last iterate, and a
    flow with the last kept time that it reached. `outcome` is
        `completed`: it ran its course, and no tolerance was asked for.
        `converged`: it met its tolerance.
        `not_converged`: it ran out of steps or time first, or the integrator gave up and warned.
        `diverged`: it blew up.
    """

    times: np.ndarray
    weights: np.ndarray
    outcome: str

    @property
    def final(self) -> np.ndarray:
        return self.weights[-1]


@dataclass(frozen=True, eq=False)
class DiagonalTrajectory(Trajectory):
    """A Trajectory's `times`, `weights` and `outcome`, and what the limit depends on.

    gradient_integral: η·Σₖ gₖ² over every step, per coordinate, where g is the gradient in θ.
    crossed_zero: per coordinate, whether u or v ever changed sign.
    escape_step: the first step with max |θ| > 1e-3, or None.
    """

    gradient_integral: np.ndarray
    crossed_zero: np.ndarray
    escape_step: int | None
