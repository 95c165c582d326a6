"""What the last stage of a feature learner responds to in ColoredMNIST's test digits."""

import numpy as np
from safetensors.torch import load_file

from biaslab.metrics.saliency import input_saliency
from biaslab.models.classifier import Classifier
from biaslab.pipeline.task import Task

_EXAMPLES = 6


def saliency(task: Task) -> None:
    source = task.function("source")(task)
    model, x = last_stage(task, source.model(task.seed)), source.inputs("test")
    red, green = input_saliency(model, x).cpu().view(len(x), 2, 14, 14).unbind(1)
    images = x.cpu().view(len(x), 2, 14, 14)
    # The logit's gradient in a stroke, whatever its colour, and in turning that stroke green.
    shape, colour = (red + green) / 2, (green - red) / 2
    ink = images.sum(1)
    by_shape, by_colour = ((ink * each).sum((1, 2)).abs().mean() for each in (shape, colour))
    swapped = x.roll(x.shape[1] // 2, 1)
    values = {
        "colour_share": float(by_colour / (by_shape + by_colour)),
        "colour_flips": float(((model(x) > 0) != (model(swapped) > 0)).double().mean()),
    }
    task.save_table("scores", [{"metric": name, "value": v} for name, v in values.items()])
    task.metrics.update(values)
    np.savez_compressed(
        task.folder / "maps.npz",
        images=images[:_EXAMPLES].numpy(),
        maps=(red * images[:, 0] + green * images[:, 1])[:_EXAMPLES].numpy(),
        shape=shape.mean(0).numpy(),
        colour=colour.mean(0).numpy(),
    )


def last_stage(task: Task, model: Classifier) -> Classifier:
    learner = task.inputs["model"]
    model.load_state_dict(
        load_file(learner.folder / f"{len(learner.notes['stages']) - 1}.safetensors")
    )
    return model.eval().requires_grad_(False)
