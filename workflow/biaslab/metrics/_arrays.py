"""Accept arrays in the forms that people have them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from biaslab._numeric import to_numpy

if TYPE_CHECKING:
    from torch import Tensor


def as_floats(values: Any, name: str) -> "Tensor":
    """A finite floating-point tensor. Floats keep their precision and tensors their device."""
    import torch  # Metrics of labels alone do without it, which saves seconds.

    if isinstance(values, torch.Tensor):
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


def as_labels(values: Any, name: str, rows: int | None = None) -> np.ndarray:
    """One label per row, of any type."""
    labels = to_numpy(values)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or rows not in (None, len(labels)):
        expected = "" if rows is None else f" ({rows} in all)"
        raise ValueError(f"{name} must hold one label per row{expected}, not shape {labels.shape}.")
    return labels
