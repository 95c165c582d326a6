"""What every training method takes and returns."""

from dataclasses import dataclass, field

from torch import Tensor

from biaslab.models._rows import Rows
from biaslab.models.ensemble import Ensemble
from biaslab.models.network import Regime

__all__ = ["Fit", "Recipe", "TrainingData"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A network and its SGD: linear warm-up, then cosine decay, with decay on all parameters.

    In the rich regime, scale `learning_rate` with the width and `weight_decay` against it.
    `centre` subtracts the training mean, which the network then stores.
    """

    regime: Regime = "rich"
    width: int = 100
    learning_rate: float = 1.0
    weight_decay: float = 1e-4
    steps: int = 1000
    batch_size: int = 128
    momentum: float = 0.9
    warmup: float = 0.05
    centre: bool = False


@dataclass(frozen=True)
class TrainingData:
    """Float inputs (n × d) and class numbers from 0, all on the device to train on.

    Validation rows serve OrthoP's rules. `unlabelled` holds shifted inputs for D-BAT and DivDis.
    Inputs may also be stored features, which are then read from disk a batch at a time.
    """

    x: Rows
    y: Tensor
    val_x: Rows | None = None
    val_y: Tensor | None = None
    unlabelled: Rows | None = None
    classes: int = 0

    def __post_init__(self) -> None:
        if self.x.ndim != 2 or self.y.shape != self.x.shape[:1]:
            raise ValueError(
                f"x must be n × d and y must have n entries, but their shapes are "
                f"{tuple(self.x.shape)} and {tuple(self.y.shape)}."
            )
        if not self.classes:
            object.__setattr__(self, "classes", int(self.y.max()) + 1)


@dataclass
class Fit:
    """One seed's result.

    `losses` maps a member's number to its loss at every step, `snapshots` maps a step to the
    first layer's weights, and `stopped` says why a stopping rule ended training, if one did.
    """

    model: Ensemble
    losses: dict[int, Tensor] = field(default_factory=dict)
    snapshots: dict[int, Tensor] = field(default_factory=dict)
    stopped: str = ""
