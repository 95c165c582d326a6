"""Each step's rows. A draw depends on the seed, phase and step alone, so a run can resume."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from biaslab._seeding import derive_seed
from biaslab.methods.inference import take
from biaslab.methods.rows import LabelledRows
from biaslab.methods.schedule import Schedule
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
    """`like` is a parameter of the model. A row that a set repeats counts that many times."""

    def __init__(
        self,
        rows: LabelledRows,
        sets: Sequence[Tensor],
        schedule: Schedule,
        like: Tensor,
        seed: int,
        phase: str,
    ) -> None:
        self._rows, self._sets, self._schedule, self._like = rows, sets, schedule, like
        self._seed, self._phase = seed, phase
        self._lengths = torch.tensor([len(members) for members in sets])
        self._whole: Draw | None = None

    def __call__(self, step: int) -> Draw:
        batch_size, purpose = self._schedule.batch_size, f"{self._phase} batch {step}"
        if batch_size is None:
            self._whole = self._whole or self._draw(self._sets, torch.arange(len(self._sets)))
            return self._whole
        stream = generator(self._seed, purpose)
        most = self._schedule.sets_per_batch or max(2, batch_size // 2)
        chosen = torch.randperm(len(self._sets), generator=stream)[:most].sort().values
        size = (max(1, batch_size // len(chosen)),)
        sets = [self._sets[each] for each in chosen.tolist()]
        parts = [members[torch.randint(len(members), size, generator=stream)] for members in sets]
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
