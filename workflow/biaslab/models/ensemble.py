"""Networks whose logits are averaged."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from biaslab.models.network import Network

__all__ = ["Ensemble"]


class Ensemble(nn.Module):
    """The mean logit of the first `kept` members.

    Each of `members` takes raw inputs and is usable alone, including one that a stopping rule
    left out of the average.
    """

    def __init__(self, members: Sequence[Network], kept: int | None = None) -> None:
        super().__init__()
        self.members = list(members)
        self.kept = len(self.members) if kept is None else kept
        for index, member in enumerate(self.members):
            self.add_module(str(index), member)

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([member(x) for member in self.members[: self.kept]]).mean(0)

    def to_tensors(self) -> dict[str, Tensor]:
        """The whole model, in the form that safetensors stores."""
        state = {name: tensor.cpu().contiguous() for name, tensor in self.state_dict().items()}
        return {**state, "kept": torch.tensor(self.kept)}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Ensemble":
        states: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            index, _, name = key.partition(".")
            if name:
                states.setdefault(int(index), {})[name] = tensor
        members = [Network.from_tensors(states[index]) for index in sorted(states)]
        return cls(members, int(tensors["kept"]))
