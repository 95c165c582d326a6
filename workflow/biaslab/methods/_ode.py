"""Integrate a batch of autonomous ODEs, with scipy or with torchdiffeq."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from biaslab._numeric import Array, to_numpy
from biaslab.methods.trajectory import Flow, Trajectory

_MOST_EVALUATIONS = 500_000
# Beyond this many variables, estimating a Jacobian costs more than taking small steps.
_LARGEST_JACOBIAN = 200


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
    runs = range(len(system.start))
    if flow.uses_torch:
        return _with_torch(system, flow, list(runs))
    return [_with_scipy(system, flow, run) for run in runs]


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
                "too "
                "stiff or singular there: try a shorter duration or a larger rtol.",
                RuntimeWarning,
                stacklevel=2,
            )
        completed = self._has_converged is None and len(self.states) == len(times)
        outcome = "converged" if self.converged else "completed" if completed else "not_converged"
        return Trajectory(times[: len(self.states)], np.array(self.states), outcome)


def _within_budget(field: Callable[[Array], Array]) -> Callable[[Array, Array], Array]:
    evaluations = iter(range(_MOST_EVALUATIONS))

    def counted(_time: Array, state: Array) -> Array:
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
    except (_GaveUp, np.linalg.LinAlgError):
        pass
    return path.trajectory(times)


def _with_torch(system: System, flow: Flow, runs: list[int]) -> list[Trajectory]:
    import torch
    from torchdiffeq import odeint

    state, *constants = (
        torch.tensor(each[runs], device=flow.device) for each in (system.start, *system.constants)
    )
    field = _within_budget(lambda y: system.field(y, *constants))
    paths = [_Path(system, run) for run in runs]
    # The runs share their steps, so the worst of them sets the error.
    errors = {"rtol": flow.rtol, "atol": flow.rtol * system.size}
    options = {"norm": lambda error: error.abs().max()}
    try:
        for span in torch.tensor(flow.times, device=flow.device).unfold(0, 2, 1):
            state = odeint(field, state, span, method="dopri5", options=options, **errors)[-1]
            for path, reached in zip(paths, to_numpy(state), strict=True):
                path.add(reached)
            if all(path.converged for path in paths):
                break
    except (_GaveUp, torch.linalg.LinAlgError, AssertionError):  # The last is torchdiffeq's way.
        if len(runs) > 1:
            return [_with_torch(system, flow, [run])[0] for run in runs]
    return [path.trajectory(flow.times) for path in paths]
