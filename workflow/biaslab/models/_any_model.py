"""See a user's model and inputs, in whatever form, as a function of the rows of a matrix."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from biaslab.models._logits import Model
from biaslab.models._rows import Rows
from biaslab.models._stored_rows import StoredRows


@contextmanager
def on_rows(model: Any, x: Any) -> Iterator[tuple[Model, Rows]]:
    """The model in eval mode, and `x` with each row flattened, where the model needs it.

    `model` is a torch module, a fitted scikit-learn classifier, or a function of a tensor.
    """
    rows = x if isinstance(x, StoredRows) else as_floats(x, "x")
    if rows.ndim < 2:
        raise ValueError(f"x must be n × d, not shape {tuple(rows.shape)}.")
    shape = rows.shape[1:]
    if isinstance(rows, Tensor):
        rows = for_model(rows.flatten(1), model)

    def flat(inputs: Tensor) -> Tensor:
        shaped = inputs.reshape(-1, *shape)
        logits = model(shaped) if callable(model) else _scores(model, shaped)
        return logits if isinstance(logits, Tensor) else as_floats(logits, "logits").to(inputs)

    with evaluating(model):
        yield (model if isinstance(model, nn.Module) and len(shape) == 1 else flat), rows


def for_model(x: Tensor, model: Any) -> Tensor:
    return x.to(next(model.parameters(), x)) if isinstance(model, nn.Module) else x


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Switch off dropout and batch statistics, and leave the model as it was found."""
    modes = {m: m.training for m in model.modules()} if isinstance(model, nn.Module) else {}
    try:
        if modes:
            model.eval()
        yield
    finally:
        for module, training in modes.items():
            module.training = training


def as_floats(values: Any, name: str) -> Tensor:
    """A finite floating-point tensor. Floats keep their precision and tensors their device."""
    if isinstance(values, Tensor):
        tensor = values.detach()
    else:
        try:
            array = np.asarray(values)
            if array.dtype.kind not in "fiub":
                array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold only numbers: {error}") from None
        tensor = torch.from_numpy(np.array(array, order="C"))
    if not tensor.is_floating_point():
        tensor = tensor.float()
    if not tensor.isfinite().all():
        raise ValueError(f"{name} holds NaN or infinite values. Drop or fill them first.")
    return tensor


def is_differentiable(model: Model, rows: Tensor) -> bool:
    try:
        with torch.enable_grad():
            return model(rows.clone().requires_grad_()).requires_grad
    except RuntimeError:  # Numpy refuses a tensor that needs a gradient.
        return False


def _scores(estimator: Any, rows: Tensor) -> np.ndarray:
    x = rows.detach().cpu().numpy()
    if (names := getattr(estimator, "feature_names_in_", None)) is not None:
        import pandas as pd

        x = pd.DataFrame(x, columns=names)  # type: ignore[assignment]
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(x))
    if not hasattr(estimator, "predict_proba"):
        raise TypeError(
            "model must be a torch module, a function that gives logits, or a fitted classifier "
            f"with decision_function or predict_proba, not {type(estimator).__name__}."
        )
    logs = np.log(np.clip(estimator.predict_proba(x), 1e-6, 1))
    return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs - logs.mean(1, keepdims=True)
