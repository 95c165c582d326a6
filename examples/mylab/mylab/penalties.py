"""Penalties, as in a plugin file."""

from torch import Tensor

from biaslab.extend import penalty
from biaslab.methods import Batch


@penalty(environments=False)
def small_logits(batch: Batch) -> Tensor:
    return batch.logits.square().mean()
