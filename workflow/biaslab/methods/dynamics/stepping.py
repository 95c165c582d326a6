"""Advance a batch of runs in blocks of steps, and keep the iterates that were asked for."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from biaslab._numeric import Array, to_numpy
from biaslab._progress import report_progress
from biaslab.methods.dynamics.trajectory import Descent, Trajectory

RUNNING, CONVERGED, DIVERGED = 0, 1, 2
# A device is asked whether its runs have ended only once in this many steps.
TORCH_BLOCK = 256
COMPILED_BLOCK = 16_384


class RunStates(NamedTuple):
    """One entry per run. A run that has ended no longer changes."""

    weights: Array
    taken: Array
    status: Array

    @classmethod
    def at(cls, start: np.ndarray) -> "RunStates":
        return cls(start.copy(), *np.zeros((2, len(start)), np.int64))


def follow(
    advance: Callable[[int], RunStates],
    loss: Callable[[int, np.ndarray], float],
    start: np.ndarray,
    descent: Descent,
    block: int,
    at_the_end: str = "completed",
) -> list[Trajectory]:
    """`loss(run, weights)` is for the live curve.

    `at_the_end` is the outcome of a run that takes all its steps.
    """
    kept = [RunStates.at(start), *_snapshots(advance, loss, descent, block)]
    outcomes = {RUNNING: at_the_end, CONVERGED: "converged", DIVERGED: "diverged"}
    trajectories = []
    for run, status in enumerate(kept[-1].status):
        times, first = np.unique([each.taken[run] for each in kept], return_index=True)
        weights = np.array([kept[index].weights[run] for index in first])
        trajectories.append(Trajectory(times, weights, outcomes[status]))
    return trajectories


class MedianLoss:
    """A point of a batch's curve. It is computed only if it is read, which few are."""

    def __init__(self, loss: Callable[[int, np.ndarray], float], weights: Array) -> None:
        self._loss, self._weights = loss, weights

    def __float__(self) -> float:
        with np.errstate(all="ignore"):
            losses = [self._loss(run, each) for run, each in enumerate(to_numpy(self._weights))]
            return float(np.median(np.nan_to_num(losses, nan=np.inf)))


def _snapshots(
    advance: Callable[[int], RunStates],
    loss: Callable[[int, np.ndarray], float],
    descent: Descent,
    block: int,
) -> Iterator[RunStates]:
    for first, last in pairwise(descent.times.tolist()):
        for done in range(first, last, block):
            reached = min(done + block, last)
            progress = advance(reached - done)
            report_progress("median_loss", reached, MedianLoss(loss, progress.weights))
            if ended := not (progress.status == RUNNING).any():
                break
        yield RunStates(*(to_numpy(part).copy() for part in progress))
        if ended:
            return
