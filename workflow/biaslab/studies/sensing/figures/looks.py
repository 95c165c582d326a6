"""One colour and marker for each method, in every figure."""

from biaslab.report.style import BLUE, GREEN, ORANGE
from biaslab.studies.sensing.labels import METHODS
from biaslab.studies.shared.sweeps.drawing import Look

LOOKS = {
    "hetero_sgd": Look(METHODS["hetero_sgd"], BLUE, "o"),
    "pooled_sgd": Look(METHODS["pooled_sgd"], ORANGE, "s"),
    "pooled_gd": Look(METHODS["pooled_gd"], GREEN, "^"),
}
