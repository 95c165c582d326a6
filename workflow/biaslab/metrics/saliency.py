"""Which inputs a prediction responds to."""

from typing import Any

import torch
from torch import Tensor

from biaslab.models._any_model import as_floats
from biaslab.models._logits import Model, logits_of

__all__ = ["input_saliency"]


def input_saliency(model: Model, x: Any) -> Tensor:
    """Each row's gradient of `model`'s top logit, or of the only one, in the shape of `x`.

    Pass a model in eval mode. For a convolutional backbone, `grad_cam` is easier to read.
    """
    inputs = as_floats(x, "x").clone().requires_grad_()
    with torch.enable_grad():
        return torch.autograd.grad(logits_of(model, inputs).amax(-1).sum(), inputs)[0]
