"""Fits that train as one model, whose weights are the rows of one matrix.

They may differ in their seeds, rows, learning rates, l2, restarts and penalties' strengths. So a
search's draws cost one batched product for each layer, and one call of their loss.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from biaslab.methods.training.batch import Batch, Loss, mean_risk
from biaslab.methods.training.fit import Fit
from biaslab.methods.training.inference import take
from biaslab.methods.training.optimiser import build_optimiser, rate_share, scales_with_rate
from biaslab.methods.training.sampler import Draw
from biaslab.models._stacking import Stack, is_stackable
from biaslab.models._upload import upload
from biaslab.models.classifier import Classifier


def merged_kind(fit: Fit) -> Hashable | None:
    """What fits must share, besides their models' shapes. None if this one cannot be merged.

    A loss other than ERM's can be if it has `kind`, for a Batch, and `merged`, for alike losses.
    """
    phase, schedule = fit.phase, fit.phase.schedule
    is_plain = not (phase.redraw or phase.companion or phase.second_order)
    has_plain_head = is_stackable(fit.model.head) and type(fit.model).logits is Classifier.logits
    if not (is_plain and has_plain_head and fit.sampler.is_regular):
        return None
    draw, kind = fit.sampler(0), fit.loss is mean_risk
    if hasattr(fit.loss, "merged") and hasattr(fit.loss, "kind"):
        with torch.no_grad():
            kind = fit.loss.kind(Batch(draw, fit.model, fit.features(draw)))
    if not kind:
        return None
    own: dict[str, Any] = {"l2": 0} | ({"learning_rate": 1} if scales_with_rate(schedule) else {})
    factor = phase.restart.factor if phase.restart else 1
    restart = None if factor == 1 else phase.restart
    return kind, repr(replace(schedule, **own)), tuple(draw.sizes), restart


class MergedFits:
    def __init__(self, fits: Sequence[Fit]) -> None:
        self._fits, self._schedule = fits, fits[0].phase.schedule
        for fit in fits:
            fit.check_head(fit.features(fit.sampler(0)))
        self._stack = Stack(
            [fit.model.featurizer for fit in fits], [fit.model.head for fit in fits]
        )
        self._weights, first = self._stack.weights, fits[0].loss
        self._loss: Loss = _mean_risks
        if merged := getattr(first, "merged", None):
            self._loss = merged([fit.loss for fit in fits])
        self._draws, self._column = _Draws(fits), _columns(self._weights)
        rates = [fit.phase.schedule.learning_rate for fit in fits]
        self._rate, self._shares, self._stepped = rates[0], None, self._weights
        if len(set(rates)) > 1:
            # A copy of the weights steps at one rate, and each fit goes its share of that way.
            self._rate, self._stepped = min(max(rates), 1), self._stepped.clone()
            self._shares = self._column([rate / self._rate for rate in rates])
        # A restart forgets one fit's state, which must then be a parameter's own.
        restarts = {fit.phase.restart for fit in fits}
        parts = self._stepped.split(1 if len(restarts) > 1 else len(fits))
        self._parameters = [nn.Parameter(part) for part in parts]
        self.optimiser = build_optimiser(self._parameters, self._schedule, is_dense=len(parts) == 1)
        gradient = torch.zeros_like(self._weights)
        self._gradients = self._stack.split(gradient)
        for parameter, part in zip(self._parameters, gradient.split(len(parts[0])), strict=True):
            parameter.grad = part

    @torch.no_grad()
    def step(self, number: int) -> Tensor:
        """Gives each fit's loss before it."""
        values, gradients = self._gradient(self._draws(number), number)
        decays = self._column([2 * fit.phase.l2_at(number) for fit in self._fits])
        for part, gradient, whole in zip(
            self._stack.parts, gradients, self._gradients, strict=True
        ):
            torch.addcmul(gradient.flatten(1), part.flatten(1), decays, out=whole.flatten(1))
        for parameter, fit in zip(self._parameters, self._fits, strict=False):
            if fit.phase.restarts_at(number):
                self.optimiser.state.pop(parameter, None)
        rate = self._rate * rate_share(self._schedule, number)
        self.optimiser.param_groups[0]["lr"] = rate * self._fits[0].phase.rate_factor(number)
        if self._shares is None:
            self.optimiser.step()
        else:
            self._stepped.copy_(self._weights)  # A phase's `after` may have changed them.
            self.optimiser.step()
            self._weights.lerp_(self._stepped, self._shares)
        return values

    def finish(self) -> None:
        self._stack.release()

    @torch.enable_grad()
    def _gradient(self, draw: Draw, step: int) -> tuple[Tensor, Sequence[Tensor]]:
        features, logits = self._stack.features_and_logits(draw.x)
        batch = Batch(draw, self._fits[0].model, features, step)
        batch.logits = logits
        values = self._loss(batch)
        return values.detach(), torch.autograd.grad(values.sum(), self._stack.parts)


def _mean_risks(batch: Batch) -> Tensor:
    return batch.risks.mean(-1)


def _columns(like: Tensor) -> Callable[[list[float]], Tensor]:
    """Makes a column on the device from a value for each fit, which seldom change."""
    known: dict[tuple[float, ...], Tensor] = {}

    def column(values: list[float]) -> Tensor:
        if (key := tuple(values)) not in known:
            known[key] = upload(torch.tensor(values, dtype=like.dtype)[:, None], like.device)
        return known[key]

    return column


class _Draws:
    """Each step's rows of all fits as one Draw. Fits that would draw the same ones share them."""

    def __init__(self, fits: Sequence[Fit]) -> None:
        samplers = {fit.sampler.identity: fit.sampler for fit in fits}
        self._samplers, self._like = list(samplers.values()), fits[0].parameters[0]
        places = torch.tensor([[*samplers].index(fit.sampler.identity) for fit in fits])
        self._places, self._rows = upload(places, self._like.device), fits[0].rows
        firsts = [sampler(0) for sampler in self._samplers]
        shares = self._for_each_fit(torch.stack([draw.shares for draw in firsts]))
        self._layout = replace(firsts[0], shares=shares)
        is_clean = not fits[0].phase.schedule.label_noise
        self._is_one_gather = is_clean and all(
            fit.sampler.pooled and fit.rows is self._rows for fit in fits
        )

    def __call__(self, step: int) -> Draw:
        if self._is_one_gather:
            index = torch.cat([each.pooled(step) for each in self._samplers if each.pooled])
            shape = (len(self._samplers), -1)
            x = take(self._rows.x, index, self._like).unflatten(0, shape)
            y = upload(self._rows.y.index_select(0, index), x.device).view(shape)
        else:
            draws = [sampler(step) for sampler in self._samplers]
            x, y = torch.stack([each.x for each in draws]), torch.stack([each.y for each in draws])
        return replace(self._layout, x=self._for_each_fit(x), y=self._for_each_fit(y))

    def _for_each_fit(self, values: Tensor) -> Tensor:
        if len(values) in (1, len(self._places)):
            return values.expand(len(self._places), *values.shape[1:])
        return values.index_select(0, self._places)
