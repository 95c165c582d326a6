"""Axes that several of the figures share."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, ScalarFormatter


def log_axis(axis: Axes, which: str, ticks: Sequence[float]) -> None:
    """A logarithmic x or y axis with plain numbers at the given ticks."""
    axis.set(**{f"{which}scale": "log"})
    side = getattr(axis, f"{which}axis")
    side.set_ticks(ticks)
    side.set_major_formatter(ScalarFormatter())
    side.set_minor_locator(NullLocator())
