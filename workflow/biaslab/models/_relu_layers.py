"""An MLP's featurizer, which takes a quicker way for inputs that training sees again and again."""

from torch import Tensor, nn
from torch.utils.weak import WeakTensorKeyDictionary

# From an input to a function that takes the layers and gives their output on it, or else None.
FAST_PATHS = WeakTensorKeyDictionary()


class ReluLayers(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        fast_path = FAST_PATHS.get(input)
        output = fast_path(self) if fast_path else None
        return super().forward(input) if output is None else output
