"""A phase's whole state as named tensors, so that it can be stored without pickle."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from biaslab.methods._optimiser import Optimiser
from biaslab.methods.schedule import Tensors


@dataclass
class Progress:
    module: nn.Module
    optimiser: Optimiser
    state: Tensors
    losses: Tensor
    snapshots: dict[int, Tensors] = field(default_factory=dict)
    step: int = 0

    def save(self) -> Tensors:
        parts = {
            "progress": {"step": torch.tensor(self.step), "losses": self.losses},
            "model": self.module.state_dict(),
            "state": self.state,
            **{f"snapshot {step}": each for step, each in self.snapshots.items()},
        }
        if self.step < len(self.losses):
            moments = self.optimiser.moments
            parts |= {f"optimiser {index}": each for index, each in moments.items()}
        return {
            f"{part}/{name}": value.detach().to("cpu", copy=True).contiguous()
            for part, tensors in parts.items()
            for name, value in tensors.items()
        }

    def restore(self, saved: Tensors) -> None:
        parts: dict[str, Tensors] = {}
        for key, value in saved.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = value.clone()
        if (steps := len(parts["progress"]["losses"])) != len(self.losses):
            raise ValueError(
                f"The checkpoint is from a run of {steps} steps, not {len(self.losses)}. "
                "Resume with the same arguments, or pass empty checkpoints."
            )
        self.step = int(parts["progress"]["step"])
        self.losses.copy_(parts["progress"]["losses"])
        self.module.load_state_dict(parts["model"])
        for name, value in self.state.items():
            value.copy_(parts["state"][name])
        self.snapshots = {
            step: {name: value.to(self.losses.device) for name, value in snapshot.items()}
            for step, snapshot in sorted(_numbered(parts, "snapshot").items())
        }
        self.optimiser.restore(_numbered(parts, "optimiser"))


def _numbered(parts: dict[str, Tensors], kind: str) -> dict[int, Tensors]:
    return {int(name.split()[1]): each for name, each in parts.items() if name.startswith(kind)}
