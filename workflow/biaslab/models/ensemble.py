"""Models whose logits are averaged."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from biaslab.models.classifier import Classifier
from biaslab.models.heads import linear_from
from biaslab.models.network import Network

__all__ = ["Ensemble"]


class SideBySide(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([featurizer(x) for featurizer in self], 1)


class MeanOfHeads(nn.ModuleList):
    def forward(self, features: Tensor) -> Tensor:
        parts = zip(self, features.chunk(len(self), 1), strict=True)
        return torch.stack([head(part) for head, part in parts]).mean(0)


class Ensemble(nn.Module):
    """The mean logit of the first `kept` of the `members`, by default of all.

    Each member takes raw inputs and is usable alone, including one that a stopping rule left out
    of the average.
    """

    def __init__(self, members: Sequence[nn.Module], kept: int | None = None) -> None:
        super().__init__()
        self.kept = len(members) if kept is None else kept
        for index, member in enumerate(members):
            self.add_module(str(index), member)

    @property
    def members(self) -> list[Any]:
        return list(self.children())

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([member(x) for member in self.members[: self.kept]]).mean(0)

    def joined(self) -> Classifier:
        """The same function, as one head on all kept members' features side by side."""
        members = self.members[: self.kept]
        heads = [member.head for member in members]
        head: nn.Module = MeanOfHeads(heads)
        if all(type(each) is nn.Linear and each.bias is not None for each in heads):
            weight = torch.cat([each.weight.detach() for each in heads], 1) / len(heads)
            head = linear_from(weight, torch.stack([each.bias.detach() for each in heads]).mean(0))
        return Classifier(SideBySide([member.featurizer for member in members]), head)

    def to_tensors(self) -> dict[str, Tensor]:
        """An ensemble of Networks, in the form that safetensors stores."""
        tensors = {
            f"{index}.{name}": tensor.to("cpu", copy=True).contiguous()
            for index, member in enumerate(self.members)
            for name, tensor in member.to_tensors().items()
        }
        return {**tensors, "kept": torch.tensor(self.kept)}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Ensemble":
        states: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            index, _, name = key.partition(".")
            if name:
                states.setdefault(int(index), {})[name] = tensor
        members = [Network.from_tensors(states[index]) for index in sorted(states)]
        return cls(members, int(tensors["kept"]))
