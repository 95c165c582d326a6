"""One colour for each method, finder and regime, in every figure."""

from collections import defaultdict
from typing import Any

from biaslab.report.style import PALETTE
from biaslab.studies.simplicity.labels import FINDERS, METHODS, REGIMES

_BLUE, _ORANGE, _GREEN, _RED, _PURPLE, _BROWN, _PINK, _GREY, _YELLOW, _SKY = PALETTE

_METHODS = [_BLUE, _RED, _SKY, _GREEN, _BROWN, _PURPLE, _ORANGE, _PINK, _GREY]
_FINDERS = [_BLUE, _ORANGE, _GREEN, _RED, _BROWN, _PURPLE, _GREY, _SKY]

# Keyed by the name shown. A method that is not listed is drawn in yellow.
COLOURS: dict[str, Any] = defaultdict(
    lambda: _YELLOW,
    {
        **dict(zip(METHODS.values(), _METHODS, strict=False)),
        **dict(zip(FINDERS.values(), _FINDERS, strict=False)),
        **dict(zip(REGIMES.values(), [_BLUE, _ORANGE, _GREY], strict=True)),
    },
)
