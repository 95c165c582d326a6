"""Integrate a batch of autonomous ODEs, one by one with scipy or together in torch."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from biaslab._numeric import Array, to_numpy
from biaslab._progress import report_progress
from biaslab.methods.dynamics.trajectory import Flow, Trajectory

if TYPE_CHECKING:
    from biaslab.methods.dynamics.ode_torch import AdaptiveSteps

_MOST_EVALUATIONS = 500_000
# Beyond this many variables, estimating a Jacobian costs more than taking small steps.
_LARGEST_JACOBIAN = 200
# A device is asked how far its runs have come only once in this many steps.
_TORCH_BLOCK = 16


@dataclass(frozen=True)
class System:
    """dy/dt = field(y, *constants), with or without a leading axis of runs.

    `start` and `constants` have that axis. `has_converged(run, y)` is asked at each kept time.
    `size` is the smallest magnitude of y that matters. Only scipy heeds `stiff`.
    """

    field: Callable[..., Array]
    start: np.ndarray
    constants: Sequence[np.ndarray]
    has_converged: Callable[[int, np.ndarray], bool] | None = None
    size: float = 1.0
    stiff: bool = False


class _GaveUp(Exception):
    pass


def integrate(system: System, flow: Flow) -> list[Trajectory]:
    if flow.uses_torch:
        return _with_torch(system, flow)
    return [_with_scipy(system, flow, run) for run in range(len(system.start))]


class _Path:
    """The kept states of one run."""

    def __init__(self, system: System, run: int) -> None:
        self._has_converged, self._run = system.has_converged, run
        self.states, self.converged = [system.start[run]], False

    def add(self, state: np.ndarray) -> None:
        if self.converged:
            return
        if not np.isfinite(state).all():
            raise _GaveUp
        self.states.append(state)
        self.converged = bool(self._has_converged and self._has_converged(self._run, state))

    def trajectory(self, times: np.ndarray) -> Trajectory:
        if not self.converged and len(self.states) < len(times):
            warnings.warn(
                f"The integrator gave up after time {times[len(self.states) - 1]:g}. The flow is "
                "too stiff or singular there: try a shorter duration or a larger rtol.",
                RuntimeWarning,
                stacklevel=2,
            )
        completed = self._has_converged is None and len(self.states) == len(times)
        outcome = "converged" if self.converged else "completed" if completed else "not_converged"
        return Trajectory(times[: len(self.states)], np.array(self.states), outcome)


def _within_budget(field: Callable[[Array], Array]) -> Callable[[float, Array], Array]:
    evaluations = iter(range(_MOST_EVALUATIONS))

    def counted(_time: float, state: Array) -> Array:
        if next(evaluations, None) is None:
            raise _GaveUp
        return field(state)

    return counted


def _with_scipy(system: System, flow: Flow, run: int) -> Trajectory:
    from scipy.integrate import DOP853, LSODA

    shape, constants = system.start[run].shape, [each[run] for each in system.constants]
    field = _within_budget(lambda flat: system.field(flat.reshape(shape), *constants).ravel())
    times, path = flow.times, _Path(system, run)
    errors = {"rtol": flow.rtol, "atol": flow.rtol * system.size}
    method = LSODA if system.stiff and system.start[run].size <= _LARGEST_JACOBIAN else DOP853
    try:
        with np.errstate(all="ignore"):
            solver = method(field, 0, system.start[run].ravel(), times[-1], **errors)
            while solver.status == "running" and not path.converged:
                solver.step()
                due = times[len(path.states) : np.searchsorted(times, solver.t, "right")]
                for state in solver.dense_output()(due).T if len(due) else ():
                    path.add(state.reshape(shape))
                report_progress("flow_time", solver.nfev, solver.t)
    except (_GaveUp, np.linalg.LinAlgError):
        pass
    return path.trajectory(times)


def _with_torch(system: System, flow: Flow) -> list[Trajectory]:
    times, steps = flow.times, _torch_steps(system, flow)
    paths = [_Path(system, run) for run in range(len(system.start))]
    going, evaluations = dict(enumerate(paths)), 0
    while going and evaluations < _MOST_EVALUATIONS:
        for _ in range(_TORCH_BLOCK):
            evaluations += steps.take()
        reached, stalled = to_numpy(steps.reached), to_numpy(steps.stalled)
        first = min(len(path.states) for path in going.values())
        kept = to_numpy(steps.kept[:, first : reached.max()])
        for run, path in list(going.items()):
            for state in kept[run, len(path.states) - first : reached[run] - first]:
                path.add(state.reshape(system.start.shape[1:]))
            if path.converged or stalled[run] or reached[run] == len(times):
                del going[run]
        report_progress("flow_time", evaluations, times[reached.min() - 1])
    return [path.trajectory(times) for path in paths]


def _torch_steps(system: System, flow: Flow) -> "AdaptiveSteps":
    import torch

    from biaslab.methods.dynamics.ode_torch import AdaptiveSteps

    start, *constants = (
        torch.tensor(each, device=flow.device) for each in (system.start, *system.constants)
    )

    def field(flat: Array) -> Array:
        return system.field(flat.reshape(start.shape), *constants).flatten(1)

    return AdaptiveSteps(field, start.flatten(1), flow.times, flow.rtol, flow.rtol * system.size)
