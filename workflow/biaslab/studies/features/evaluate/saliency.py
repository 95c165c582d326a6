"""What the last stage of a feature learner responds to in ColoredMNIST's test digits."""

import numpy as np
import torch

from biaslab.metrics.saliency import input_saliency
from biaslab.models._logits import predict
from biaslab.models.classifier import Classifier
from biaslab.pipeline.task import Task
from biaslab.studies.features.source import load_stage

_EXAMPLES = 6


def saliency(task: Task) -> None:
    source = task.function("source")(task)
    model, given = last_stage(task, source.model(task.seed)), source.inputs("test")
    # Each digit in its own colour, and then in the other.
    x = torch.stack([given, given.roll(given.shape[1] // 2, 1)], 1).flatten(0, 1)
    images, answers = x.view(len(x), 2, 14, 14), predict(model(x)).view(-1, 2)
    gradients = input_saliency(lambda rows: _towards_one(model(rows)), x).view_as(images)
    red, green = gradients.mean(0)
    task.metrics["colour_flips"] = float((answers[:, 0] != answers[:, 1]).double().mean())
    task.save_table("scores", [{"metric": name, "value": v} for name, v in task.metrics.items()])
    np.savez_compressed(
        task.folder / "maps.npz",
        images=images[:_EXAMPLES].numpy(),
        maps=(gradients * images).sum(1)[:_EXAMPLES].numpy(),
        shape=((red + green) / 2).numpy(),
        colour=((green - red) / 2).numpy(),
    )


def _towards_one(logits: torch.Tensor) -> torch.Tensor:
    return logits if logits.shape[1] == 1 else logits.diff()


def last_stage(task: Task, model: Classifier) -> Classifier:
    return load_stage(task.inputs["model"], model).requires_grad_(False)
