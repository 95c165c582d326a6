"""Each step's rows. A draw depends on the seed, phase and step alone, so a run can resume."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from biaslab._seeding import derive_seed
from biaslab.methods.training.inference import take
from biaslab.methods.training.rows import LabelledRows, NotApplicable
from biaslab.methods.training.schedule import Schedule
from biaslab.models._random import generator
from biaslab.models._upload import upload


@dataclass(frozen=True)
class Draw:
    """Rows and their numbers, on the model's device. `values @ means` is each set's mean.

    `sets` says which sets those are, and `shares` their shares of the rows that they stand for.
    Unless sets overlap in a full batch, rows come set by set, in runs of `sizes`.
    """

    x: Tensor
    y: Tensor
    index: Tensor
    means: Tensor
    sets: Tensor
    shares: Tensor
    sizes: list[int]
    sampled: bool


class Sampler:
    """`like` is a parameter of the model. A row that a set repeats counts that many times.

    `sets_per_batch` chooses among the sets. If there is only one, or the loss needs `every_set`,
    it chooses the environments that they are drawn from.
    """

    def __init__(
        self,
        rows: LabelledRows,
        sets: Sequence[Tensor],
        schedule: Schedule,
        like: Tensor,
        seed: int,
        phase: str,
        every_set: bool = False,
    ) -> None:
        self._rows, self._sets, self._schedule, self._like = rows, sets, schedule, like
        self._seed, self._phase = seed, phase
        self._lengths = torch.tensor([len(members) for members in sets])
        self._whole: Draw | None = None
        self._every_set = every_set or len(sets) == 1
        self._within = (
            _by_environment(rows, sets) if self._every_set and schedule.sets_per_batch else []
        )
        self._classes = max(int(rows.y.max()) + 1, 2)

    def __call__(self, step: int) -> Draw:
        purpose = f"{self._phase} batch {step}"
        if self._schedule.takes_all_rows:
            self._whole = self._whole or self._draw(self._sets, torch.arange(len(self._sets)))
        draw = self._whole or self._sample(purpose)
        if not self._schedule.label_noise:
            return draw
        stream, size = generator(self._seed, f"{purpose} labels"), (len(draw.y),)
        flips = torch.rand(size, generator=stream) < self._schedule.label_noise
        shifts = flips * torch.randint(1, self._classes, size, generator=stream)
        return replace(draw, y=(draw.y + upload(shifts, draw.y.device)) % self._classes)

    def _sample(self, purpose: str) -> Draw:
        size, most = self._schedule.batch_size, self._schedule.sets_per_batch
        stream = generator(self._seed, purpose)
        chosen = torch.randperm(len(self._sets), generator=stream)
        chosen = (
            chosen[: None if self._every_set else most or max(2, (size or 0) // 2)].sort().values
        )
        sources = [[self._sets[each]] for each in chosen.tolist()]
        if self._within:
            places = torch.randperm(len(self._within), generator=stream)[:most].sort().values
            by_set = zip(*(self._within[place] for place in places.tolist()), strict=True)
            # A set with no row in these environments gives rows from any.
            sources = [
                [*filter(len, own)] or whole for own, whole in zip(by_set, sources, strict=True)
            ]
        if size is None:
            return self._draw([torch.cat(pools) for pools in sources], chosen)

        def drawn(pool: Tensor, count: int) -> Tensor:
            return pool[torch.randint(len(pool), (max(1, count),), generator=stream)]

        each = size // len(chosen)
        parts = [
            torch.cat([drawn(pool, each // len(pools)) for pool in pools]) for pools in sources
        ]
        return self._draw(parts, chosen, derive_seed(self._seed, f"{purpose} view"))

    def _draw(self, parts: Sequence[Tensor], chosen: Tensor, view: int | None = None) -> Draw:
        sizes = torch.tensor([len(part) for part in parts])
        index, column = torch.cat(list(parts)), torch.repeat_interleave(sizes)
        row = torch.arange(len(index))
        if view is None and index.bincount().max() > 1:
            index, row = index.unique(return_inverse=True)
        means = torch.zeros(len(index), len(parts), dtype=torch.float64)
        means.index_put_((row, column), 1 / sizes[column].double(), accumulate=True)
        lengths, device = self._lengths[chosen].double(), self._like.device
        return Draw(
            x=take(self._rows.x, index, self._like, view),
            y=upload(self._rows.y[index], device),
            index=upload(index, device),
            means=upload(means.to(self._like.dtype), device),
            sets=upload(chosen, device),
            shares=upload((lengths / lengths.sum()).to(self._like.dtype), device),
            sizes=sizes.tolist(),
            sampled=view is not None,
        )


def _by_environment(rows: LabelledRows, sets: Sequence[Tensor]) -> list[list[Tensor]]:
    """For each environment, or else each group, every set's rows in it."""
    if rows.environment is None and rows.attribute is None:
        raise NotApplicable(
            "sets_per_batch draws from some environments or groups, and these rows have none. "
            "Give each row an environment, or leave it out."
        )
    codes = rows.groups if rows.environment is None else rows.environment
    own = [codes[members] for members in sets]
    return [[m[c == code] for m, c in zip(sets, own, strict=True)] for code in codes.unique()]
