"""Logarithmic axes with few, plain labels. Minor ticks and mathtext are slow to draw."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def plain_ticks(
    axis: Axes, values: Sequence[float] | pd.Series, scale: str = "log", most: int = 6
) -> None:
    """Label the x axis at up to `most` of the swept values, both ends among them."""
    ticks = np.unique(values)
    gaps = max(len(ticks) - 1, 1)
    stride = next(k for k in range(1, gaps + 1) if gaps % k == 0 and gaps // k < most)
    axis.set_xscale(scale)
    axis.set_xticks(ticks[::stride])
    axis.xaxis.set_major_formatter(FuncFormatter(_plain))


def tidy_log_axes(axis: Axes) -> None:
    for name, side in {"x": axis.xaxis, "y": axis.yaxis}.items():
        if side.get_scale() != "log":
            continue
        shared = axis.get_shared_x_axes() if name == "x" else axis.get_shared_y_axes()
        ends = [getattr(each.dataLim, f"{name}1") for each in shared.get_siblings(axis)]
        if not any(0 < end < np.inf for end in ends):  # Every run diverged, for one.
            axis.set(**{f"{name}lim": (0.1, 10)})
        side.set_minor_locator(NullLocator())
        if isinstance(side.get_major_locator(), FixedLocator):
            continue
        low, high = axis.get_xlim() if name == "x" else axis.get_ylim()
        if high < 4 * low:
            side.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        elif high < (50 if name == "y" else 15) * low:
            side.set_major_locator(LogLocator(subs=(1, 2, 5)))
        is_plain = high < 50 * low or (low > 1e-3 and high < 1e4)
        side.set_major_formatter(FuncFormatter(_plain if is_plain else _power))


def _plain(value: float, _position: int) -> str:
    return f"{value:g}"


def _power(value: float, _position: int) -> str:
    return "10" + str(round(np.log10(value))).translate(_RAISED)
