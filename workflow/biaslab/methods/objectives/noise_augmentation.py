"""Training on inputs with Gaussian noise added."""

from collections.abc import Sequence

import torch
from torch import Tensor

from biaslab.methods._sgd import train
from biaslab.methods.training.recipe import Fit, Recipe, TrainingData
from biaslab.models._noise import noise_unit
from biaslab.models._random import generator
from biaslab.models._upload import upload

__all__ = ["train_with_noise"]


def train_with_noise(
    data: TrainingData, recipe: Recipe, seeds: Sequence[int], *, level: float = 2.0
) -> list[Fit]:
    """Add fresh N(0, (level · s)²) noise to every batch; s is the features' root mean variance."""
    sigma = level * noise_unit(data.x)
    streams = [generator(seed, "augmentation") for seed in seeds]

    def add_noise(x: Tensor) -> Tensor:
        noise = torch.empty(x.shape)
        for rows, stream in zip(noise, streams, strict=True):
            rows.normal_(generator=stream)
        return x.addcmul_(upload(noise, x.device).to(x.dtype), sigma)

    return train(data, recipe, seeds, augment=add_noise)
