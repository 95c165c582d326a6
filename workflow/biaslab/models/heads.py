"""Draw a head afresh, and add heads up."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from biaslab._seeding import derive_seed

__all__ = ["HeadSum"]


class HeadSum(nn.Module):
    """`factor` times the sum of the logits of several `heads`."""

    def __init__(self, heads: Sequence[nn.Module], factor: float) -> None:
        super().__init__()
        self.heads, self.factor = nn.ModuleList(heads), factor

    def forward(self, features: Tensor) -> Tensor:
        return self.factor * torch.stack([head(features) for head in self.heads]).sum(0)


def fresh_head(like: nn.Module, seed: int, purpose: str) -> nn.Module:
    """The same architecture with new weights, drawn on the CPU so that every device agrees."""
    head = copy.deepcopy(like).requires_grad_(True)
    device = next(head.parameters()).device
    head.to_empty(device="cpu") if device.type == "meta" else head.cpu()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, purpose))
        for module in head.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)
            elif reset := getattr(module, "reset_parameters", None):
                reset()
    return head.to(device)


def linear_from(weight: Tensor, bias: Tensor) -> nn.Linear:
    head = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    head.weight, head.bias = (
        nn.Parameter(each.clone(memory_format=torch.contiguous_format)) for each in (weight, bias)
    )
    return head


def added(heads: Sequence[nn.Module], factor: float) -> nn.Module:
    """A new head that gives `factor` times the sum of their logits. Linear heads stay linear."""
    if not all(type(head) is nn.Linear for head in heads):
        return HeadSum(copy.deepcopy(heads), factor).requires_grad_(True)
    total = copy.deepcopy(heads[0])
    states = [head.state_dict() for head in heads]
    total.load_state_dict({name: factor * sum(s[name] for s in states) for name in states[0]})
    return total.requires_grad_(True)
