"""Gradient descent on the two-bit data, with ERM or IRMv1."""

import copy

import torch
from torch import Tensor

from biaslab._numeric import require_counts, require_from_zero, require_positive
from biaslab.data.two_bit import TwoBitData
from biaslab.models.two_patch import TwoPatchCNN, bit_strengths


@torch.no_grad()
def train_two_bit(
    model: TwoPatchCNN, data: TwoBitData, *, steps: int, learning_rate: float, strength: float = 0
) -> tuple[TwoPatchCNN, Tensor]:
    """Descend Σ_e R_e + λ Σ_e C_e², divided by λ = `strength` if that exceeds 1.

    With the margin u and the logistic loss ℓ, R_e = mean ℓ(u) and C_e = mean ℓ′(u)·u. The filters
    step by `learning_rate`·m/2, so that the linear CNN's mean filter steps by `learning_rate`.

    Gives a trained copy, and (γ_inv, γ_spu) at the start and after each step.
    """
    require_counts(steps=steps)
    require_positive(learning_rate=learning_rate)
    require_from_zero(strength=strength)
    model = copy.deepcopy(model)
    _, width, dimension = model.filters.shape
    if data.x.shape[-1] != dimension:
        raise ValueError(f"The model has {dimension} dimensions, and the data {data.x.shape[-1]}.")
    device, is_linear = model.filters.device, model.activation == "linear"
    x, y, weights = (torch.from_numpy(part).to(device) for part in (data.x, data.y, data.weights))
    patches = (x.sum(1, keepdim=True) if is_linear else x).transpose(0, 1).reshape(-1, dimension)
    filters = model.filters.view(2 * width, dimension)
    signs = torch.tensor([1.0, -1.0], dtype=x.dtype).repeat_interleave(width).to(device)
    shares, rate = weights.sum(1), learning_rate / 2 / max(strength, 1)
    path = [filters[:, :2].clone()]
    for _ in range(steps):
        if is_linear:
            outputs = patches @ (signs @ filters)
        else:
            responses = (filters @ patches.T).relu_()
            outputs = (signs @ responses).view(2, -1).sum(0)
        margins = y * outputs / width
        slopes = -torch.sigmoid(-margins)
        pull = shares * slopes
        if strength:
            constraints = (slopes * margins) @ weights
            curvature = slopes * (1 - (1 + slopes) * margins)  # ℓ′ + ℓ″·u
            pull += 2 * strength * (weights @ constraints) * curvature
        pull *= y
        gradient = pull @ patches if is_linear else (responses.sign_() * pull.repeat(2)) @ patches
        filters -= rate * signs[:, None] * gradient
        path.append(filters[:, :2].clone())
    return model, bit_strengths(torch.stack(path).view(-1, 2, width, 2), model.activation)
