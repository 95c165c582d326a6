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
from biaslab.studies.simplicity.labels import FINDERS, REGIMES

_METHODS = {
    "ERM": BLUE,
    "OrthoP": RED,
    "Independent": SKY,
    "Spectral decoupling": GREEN,
    "More weight decay": BROWN,
    "Noise augmentation": PURPLE,
    "D-BAT": ORANGE,
    "DivDis": PINK,
    "Trained on shuffled": GREY,
}
_FINDERS = [BLUE, ORANGE, GREEN, RED, BROWN, PURPLE, GREY, SKY]

# Keyed by the name shown. A method that is not listed is drawn in yellow.
COLOURS: dict[str, Any] = defaultdict(
    lambda: YELLOW,
    {
        **_METHODS,
        **dict(zip(FINDERS.values(), _FINDERS, strict=False)),
        **dict(zip(REGIMES.values(), [BLUE, ORANGE, GREY], strict=True)),
    },
)
