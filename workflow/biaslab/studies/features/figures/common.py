"""The reference levels of every panel of scores."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from biaslab.report.style import THEORY
from biaslab.studies.features.labels import references

_DASHES: tuple[Any, ...] = (":", "--")


def draw_references(axis: Axes, facts: Mapping[str, Any], *, upright: bool = False) -> None:
    draw = axis.axvline if upright else axis.axhline
    for (name, level), dashes in zip(references(facts).items(), _DASHES, strict=False):
        draw(level, label=name, **THEORY).set_linestyle(dashes)


def score_label(facts: Mapping[str, Any]) -> str:
    return f"{facts['score'][0].upper()}{facts['score'][1:]} (%)"


def plain(text: str) -> str:
    """A user's name, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")
