"""Advance a batch of runs in blocks of steps, and keep the iterates that were asked for."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from biaslab._numeric import Array, to_numpy
from biaslab.methods.trajectory import Descent, Trajectory

RUNNING, CONVERGED, DIVERGED = 0, 1, 2
# A device is asked whether its runs have ended only once in this many steps.
TORCH_BLOCK = 256
COMPILED_BLOCK = 16_384


class Progress(NamedTuple):
    """One entry per run. A run that has ended no longer changes."""

    weights: Array
    taken: Array
    status: Array

    @classmethod
    def at(cls, start: np.ndarray) -> "Progress":
        return cls(start.copy(), *np.zeros((2, len(start)), np.int64))


def follow(
    advance: Callable[[int], Progress],
    start: np.ndarray,
    descent: Descent,
    block: int,
    at_the_end: str = "completed",
) -> list[Trajectory]:
    """`at_the_end` is the outcome of a run that takes all its steps."""
    kept = [Progress.at(start), *_snapshots(advance, descent, block)]
    outcomes = {RUNNING: at_the_end, CONVERGED: "converged", DIVERGED: "diverged"}
    trajectories = []
    for run, status in enumerate(kept[-1].status):
        times, first = np.unique([each.taken[run] for each in kept], return_index=True)
        weights = np.array([kept[index].weights[run] for index in first])
        trajectories.append(Trajectory(times, weights, outcomes[status]))
    return trajectories


def _snapshots(
    advance: Callable[[int], Progress], descent: Descent, block: int
) -> Iterator[Progress]:
    for gap in np.diff(descent.times).tolist():
        for done in range(0, gap, block):
            progress = advance(min(block, gap - done))
            if ended := not (progress.status == RUNNING).any():
                break
        yield Progress(*(to_numpy(part).copy() for part in progress))
        if ended:
            return
