"""One colour for each method, finder and regime, in every figure."""

from collections import defaultdict
from typing import Any

from biaslab.report.style import (
    BLUE,
    BROWN,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    PURPLE,
    RED,
    SKY,
    YELLOW,
)
from biaslab.studies.simplicity.labels import FINDERS, METHODS, REGIMES

_METHODS = [BLUE, RED, SKY, GREEN, BROWN, PURPLE, ORANGE, PINK, GREY]
_FINDERS = [BLUE, ORANGE, GREEN, RED, BROWN, PURPLE, GREY, SKY]

# Keyed by the name shown. A method that is not listed is drawn in yellow.
COLOURS: dict[str, Any] = defaultdict(
    lambda: YELLOW,
    {
        **dict(zip(METHODS.values(), _METHODS, strict=False)),
        **dict(zip(FINDERS.values(), _FINDERS, strict=False)),
        **dict(zip(REGIMES.values(), [BLUE, ORANGE, GREY], strict=True)),
    },
)
