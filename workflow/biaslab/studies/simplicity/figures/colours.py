"""One colour for each finder and regime, in every figure."""

from biaslab.report.style import BLUE, BROWN, GREEN, GREY, ORANGE, PURPLE, RED, SKY
from biaslab.studies.simplicity.labels import FINDERS, REGIMES

# Keyed by the name shown.
COLOURS = {
    **dict(
        zip(FINDERS.values(), [BLUE, ORANGE, GREEN, RED, BROWN, PURPLE, GREY, SKY], strict=True)
    ),
    **dict(zip(REGIMES.values(), [BLUE, ORANGE, GREY], strict=True)),
}
