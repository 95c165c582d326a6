"""Gradient descent on the two-bit data, with ERM or IRMv1."""

import copy

import numpy as np
import torch
from torch import Tensor

from biaslab._numeric import require_counts, require_from_zero, require_positive
from biaslab._progress import report_progress
from biaslab.data.synthetic.two_bit import TwoBitData
from biaslab.models.two_patch import TwoPatchCNN, bit_strengths

__all__ = ["train_two_bit"]


@torch.no_grad()
def train_two_bit(
    model: TwoPatchCNN, data: TwoBitData, *, steps: int, learning_rate: float, strength: float = 0
) -> tuple[TwoPatchCNN, Tensor]:
    """Descend Σ_e R_e + λ Σ_e C_e², divided by λ = `strength` if that exceeds 1.

    With the margin u and the logistic loss ℓ, R_e = mean ℓ(u) and C_e = mean ℓ′(u)·u. The filters
    step by `learning_rate`·m/2, so that the linear CNN's mean filter steps by `learning_rate`.

    Gives a copy of `model` after that many `steps` on the `data`, and (γ_inv, γ_spu) at the start
    and after each step.
    """
    require_counts(steps=steps)
    require_positive(learning_rate=learning_rate)
    require_from_zero(strength=strength)
    model = copy.deepcopy(model)
    _, width, dimension = model.filters.shape
    if data.x.shape[-1] != dimension:
        raise ValueError(f"The model has {dimension} dimensions, and the data {data.x.shape[-1]}.")
    path = _descend(model, data, steps, learning_rate / 2 / max(strength, 1), strength)
    return model, bit_strengths(path.view(-1, 2, width, 2), model.activation)


def _descend(
    model: TwoPatchCNN, data: TwoBitData, steps: int, rate: float, strength: float
) -> Tensor:
    """Move the filters in place, and give their first two coordinates at every step."""
    _, width, dimension = model.filters.shape
    device, is_linear = model.filters.device, model.activation == "linear"
    filters = model.filters.detach().view(2 * width, dimension)
    inputs = [data.x.sum(1)] if is_linear else list(data.x.transpose(1, 0, 2))
    patches = [
        (filters[:, span], torch.from_numpy(patch[:, span].T.copy()).to(device))
        for patch, span in zip(inputs, map(_nonzero_span, inputs), strict=True)
    ]
    y, weights = (torch.from_numpy(part).to(device) for part in (data.y, data.weights))
    signs = torch.tensor([1.0, -1.0], dtype=y.dtype).repeat_interleave(width).to(device)
    shares, against, penalties = y * weights.sum(1), -y / width, 2 * strength * y[:, None] * weights
    bits, path = filters[:, :2], filters.new_empty(steps + 1, 2 * width, 2)
    path[0], first = bits, bits[0]
    with torch.inference_mode():
        for step in range(1, steps + 1):
            if is_linear:
                outputs = [signs @ part @ patch for part, patch in patches]
            else:
                responses = [(part @ patch).relu_() for part, patch in patches]
                outputs = [signs @ each for each in responses]
            # With v = −u, the loss has the derivative −p in u, where p = σ(v).
            v = sum(outputs[1:], outputs[0]).mul_(against)
            p, pull = v.sigmoid(), shares
            if strength:
                terms = p * v
                pull = shares.addcmul(penalties @ (terms @ weights), (v - terms).add_(1))
            pull = pull * p
            for index, (part, patch) in enumerate(patches):
                if is_linear:
                    part.addr_(signs, patch @ pull, alpha=rate)
                else:
                    gradient = responses[index].sign_().mul_(pull) @ patch.T
                    part.addcmul_(signs[:, None], gradient, value=rate)
            path[step] = bits
            report_progress("first_filter", step, first)
    return path


def _nonzero_span(patch: np.ndarray) -> slice:
    """The bits' patch is zero where the noise is, and the reverse, which halves the products."""
    used = np.flatnonzero(patch.any(0))
    return slice(used[0], used[-1] + 1) if len(used) else slice(1)
