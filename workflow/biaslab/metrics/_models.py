"""Call a user's model as it expects, without changing it."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn

from biaslab.models._logits import Model


def for_model(x: Tensor, model: Model) -> Tensor:
    parameter = next(model.parameters(), None) if isinstance(model, nn.Module) else None
    return x if parameter is None else x.to(parameter)


@contextmanager
def evaluating(model: Model) -> Iterator[None]:
    """Switch off dropout and batch statistics, and leave the model as it was found."""
    modes = {m: m.training for m in model.modules()} if isinstance(model, nn.Module) else {}
    try:
        for module in modes:
            module.training = False
        yield
    finally:
        for module, training in modes.items():
            module.training = training
