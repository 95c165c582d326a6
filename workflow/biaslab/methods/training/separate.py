"""Fits that share an optimiser and their featurizers' products, and each call their own loss."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from biaslab._seeding import derive_seed
from biaslab.methods.training.batch import Batch
from biaslab.methods.training.fit import Fit
from biaslab.methods.training.optimiser import Stepper
from biaslab.methods.training.sampler import Draw
from biaslab.models._stacking import Stack


class SeparateFits:
    """They have one schedule. Usually there is only one."""

    def __init__(self, fits: Sequence[Fit], reseed: Callable[[int], None]) -> None:
        self._fits, self._reseed, self._phase = fits, reseed, fits[0].phase
        self._stack = Stack([fit.model.featurizer for fit in fits]) if len(fits) > 1 else None
        parameters = [each for fit in fits for each in fit.parameters]
        carried = [t for fit in fits for t in (*fit.trained.buffers(), *fit.phase.state.values())]
        self._stepper = Stepper(parameters, self._phase.schedule, carried)
        self.optimiser = self._stepper.optimiser

    def step(self, number: int) -> Tensor:
        """Gives each fit's loss before it, as the mean over its updates."""
        l2, factor = self._phase.l2_at(number), self._phase.rate_factor(number)
        if self._phase.restarts_at(number):
            self._fits[0].progress.optimiser = self._stepper.restart()  # Only a lone fit is saved.
        turns = [
            self._stepper.step(number, partial(self._losses, draws, number, turn), l2, factor)
            for turn, draws in enumerate(zip(*(f.draws(number) for f in self._fits), strict=True))
        ]
        return turns[0] if len(turns) == 1 else torch.stack(turns).mean(0)

    def finish(self) -> None:
        self._stepper.optimiser.zero_grad()

    def _losses(self, draws: Sequence[Draw], step: int, turn: int) -> Tensor:
        purpose = f"dropout {step} {turn}" if turn else f"dropout {step}"
        values, shared = [], tuple[Tensor, ...]()
        if self._stack and len({draw.x.shape for draw in draws}) == 1:
            shared = self._stack(torch.stack([draw.x for draw in draws])).unbind()
        for index, (fit, draw) in enumerate(zip(self._fits, draws, strict=True)):
            self._reseed(derive_seed(fit.phase.seed, f"{fit.phase.name} {purpose}"))
            features = shared[index] if shared else fit.features(draw)
            if step == 0:
                fit.check_head(features)
            values.append(fit.loss_on(Batch(draw, fit.model, features, step)))
        return torch.stack(values)
