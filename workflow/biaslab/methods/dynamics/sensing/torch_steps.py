"""Steps of a batch of sensing problems, in torch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from biaslab.data.synthetic.sensing import SensingProblem
from biaslab.methods.dynamics.batching import stack
from biaslab.methods.dynamics.sensing.batches import Batches
from biaslab.methods.dynamics.stepping import DIVERGED, RUNNING, RunStates
from biaslab.models._upload import upload


class TorchSensingSteps:
    """`sources` has each run's place among the seeds that draw."""

    def __init__(
        self,
        problems: Sequence[SensingProblem],
        sources: np.ndarray,
        batches: Batches,
        learning_rate: float,
        limit: float,
    ) -> None:
        self._batches, self._learning_rate, self._limit = batches, learning_rate, limit
        self._device = device = batches.basis.device
        is_shared = sources.max() + 1 < len(sources)
        self._sources = torch.tensor(sources, device=device) if is_shared else None
        start = RunStates.at(stack(problems, "start"))
        self.progress = RunStates(*(torch.tensor(part, device=device) for part in start))

    @torch.inference_mode()
    def take(self, *draws: np.ndarray) -> None:
        """Each is seeds × steps × ... Divergence is judged afterwards, on all iterates at once."""
        (u, taken, status), steps = self.progress, draws[0].shape[1]
        path = u.new_empty(steps + 1, *u.shape)
        path[0] = u
        for moved, *drawn in zip(path[1:], *self._by_step(draws), strict=True):
            gradient = self._batches.gradient(u, *drawn)
            u = torch.baddbmm(u, gradient, u, alpha=-self._learning_rate, out=moved)
        bounded = (path[1:].abs().amax((2, 3)) <= self._limit) & (status == RUNNING)
        good = bounded.cumprod(0).sum(0)
        last = path[good, torch.arange(len(u), device=u.device)]
        self.progress = RunStates(last, taken + good, torch.where(good == steps, RUNNING, DIVERGED))

    def _by_step(self, by_seed: Sequence[np.ndarray]) -> list[Tensor]:
        """Each becomes steps × runs × ..."""
        uploaded = (upload(torch.from_numpy(each), self._device) for each in by_seed)
        draws = self._batches.for_seeds(*uploaded)
        if self._sources is not None:
            draws = [each.index_select(0, self._sources) for each in draws]
        return [each.transpose(0, 1) for each in self._batches.for_runs(*draws)]
