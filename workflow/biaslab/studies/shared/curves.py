"""Thin a training run's losses to the curve that MLflow shows."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor


def loss_curve(name: str, losses: Tensor, points: int) -> Iterator[dict[str, Any]]:
    """Rows for the table `curves`: the mean loss over each of up to `points` windows of steps."""
    step = 0
    for window in losses.cpu().contiguous().chunk(points) if len(losses) else ():
        step += len(window)
        yield {"metric": name, "step": step, "value": float(window.mean())}
