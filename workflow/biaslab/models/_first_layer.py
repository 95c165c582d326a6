"""Split a model into an affine first layer and the rest.

Splicing inputs along a few directions then costs a few columns of that layer, not all of it.
"""

from torch import Tensor

from biaslab.models._logits import Model, logits_of
from biaslab.models.network import Network


class FirstLayer:
    """model(x + c @ basis.T) = rest(apply(x) + c @ moves(basis)).

    For any model but a Network, the layer is the identity.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._network = model if type(model) is Network else None

    def apply(self, x: Tensor) -> Tensor:
        return x if self._network is None else self._network.first_layer(x).contiguous()

    def moves(self, basis: Tensor) -> Tensor:
        """A row for each column of `basis`: what a unit step along it adds to the layer."""
        return basis.mT if self._network is None else basis.mT @ self._network.seen_weight().mT

    def rest(self, values: Tensor) -> Tensor:
        if self._network is None:
            return logits_of(self._model, values)
        return self._network.last_layer(values)
