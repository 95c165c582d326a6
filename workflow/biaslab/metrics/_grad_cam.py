"""Grad-CAM (Selvaraju et al., 2017): where in an image a convolutional network finds a class."""

from typing import Any

import torch
from torch import Tensor, nn

from biaslab._errors import UserError
from biaslab.metrics._arrays import as_labels
from biaslab.models._any_model import as_floats, evaluating, for_model
from biaslab.models._logits import Model, logits_of, predict

_IMAGES_PER_CALL = 16
_NOT_CONVOLUTIONAL = (
    "Grad-CAM needs images and a backbone that ends in a convolutional map, such as "
    "microsoft/resnet-50. "
)


def grad_cam(featurizer: nn.Module, head: Model, x: Any, classes: Any = None) -> Tensor:
    """One h × w map for each image of `x` (n × channels × h × w), from 0 to 1 and on the CPU.

    With A the `featurizer`'s last map of more than one position, it is relu(Σₖ αₖ Aₖ), where αₖ is
    the mean gradient over Aₖ of the `head`'s logit for the class. It is enlarged bilinearly and
    divided by its maximum, and is all zero where nothing speaks for the class. `classes` has a
    class number per image, and defaults to the predictions. A single logit stands for class 1 of a
    binary task.
    """
    images = for_model(as_floats(x, "x"), featurizer)
    if images.ndim != 4 or not len(images):
        raise UserError(f"{_NOT_CONVOLUTIONAL}x has shape {tuple(images.shape)}.")
    wanted = None if classes is None else torch.tensor(as_labels(classes, "classes", len(images)))
    maps = []
    with evaluating(featurizer), evaluating(head), torch.enable_grad():
        for rows in torch.arange(len(images)).split(_IMAGES_PER_CALL):
            features, last = _with_last_map(featurizer, images[rows].requires_grad_())
            score = _scores(logits_of(head, features), None if wanted is None else wanted[rows])
            (gradient,) = torch.autograd.grad(score.sum(), last)
            maps.append((gradient.mean((2, 3), keepdim=True) * last.detach()).sum(1).relu().cpu())
    large = nn.functional.interpolate(torch.cat(maps)[:, None], images.shape[2:], mode="bilinear")
    return (large / large.amax((2, 3), keepdim=True).clamp(min=torch.finfo(large.dtype).tiny))[:, 0]


def _with_last_map(featurizer: nn.Module, images: Tensor) -> tuple[Tensor, Tensor]:
    last: Tensor | None = None

    def watch(module: nn.Module, inputs: Any, output: Any) -> None:
        nonlocal last
        if not isinstance(output, Tensor):
            return
        if output.ndim == 4 and output.shape[2:].numel() > 1:
            last = output
        elif output.ndim == 3 and output.shape[2] > 1:
            # Tokens follow, so the map before them was only a transformer's patch embedding.
            last = None

    hooks = [module.register_forward_hook(watch) for module in featurizer.modules()]
    try:
        features = featurizer(images)
    finally:
        for hook in hooks:
            hook.remove()
    if last is None:
        raise UserError(f"{_NOT_CONVOLUTIONAL}This one does not.")
    return features, last


def _scores(logits: Tensor, classes: Tensor | None) -> Tensor:
    chosen = predict(logits) if classes is None else classes.to(logits.device)
    if logits.shape[1] == 1:
        logits = torch.cat([-logits, logits], 1)
    if not torch.isin(chosen, torch.arange(logits.shape[1], device=logits.device)).all():
        raise ValueError(f"classes must hold whole numbers from 0 to {logits.shape[1] - 1}.")
    return logits.gather(1, chosen.long()[:, None])
