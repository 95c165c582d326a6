"""Activations φ and their derivatives, for numpy arrays and tensors alike."""

from collections.abc import Callable
from dataclasses import dataclass

from biaslab._numeric import Array, namespace

_Function = Callable[[Array], Array]


@dataclass(frozen=True)
class Activation:
    """`third` is given only where φ′ > 0 and φ‴ > 0, as Gatmiry et al. assume."""

    value: _Function
    first: _Function
    second: _Function
    third: _Function | None = None


def _sinh(z: Array) -> Array:
    return namespace(z).sinh(z)


def _cosh(z: Array) -> Array:
    return namespace(z).cosh(z)


def _tanh(z: Array) -> Array:
    return namespace(z).tanh(z)


ACTIVATIONS = {
    "cubic": Activation(
        lambda z: z * (1 + z * z), lambda z: 1 + 3 * z * z, lambda z: 6 * z, lambda z: 6 + 0 * z
    ),
    "quintic": Activation(
        lambda z: z * (1 + z * z * (1 + z * z)),
        lambda z: 1 + z * z * (3 + 5 * z * z),
        lambda z: z * (6 + 20 * z * z),
        lambda z: 6 + 60 * z * z,
    ),
    "sinh": Activation(_sinh, _cosh, _sinh, _cosh),
    "cube": Activation(lambda z: z * z * z, lambda z: 3 * z * z, lambda z: 6 * z),
    "tanh": Activation(
        _tanh, lambda z: 1 - _tanh(z) ** 2, lambda z: -2 * _tanh(z) * (1 - _tanh(z) ** 2)
    ),
    "relu": Activation(
        lambda z: z.clip(min=0), lambda z: namespace(z).sign(z).clip(min=0), lambda z: 0 * z
    ),
}
