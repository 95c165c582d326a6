"""One colour and marker for each method, in every figure."""

from biaslab.report.style import PALETTE
from biaslab.studies._sweeps.drawing import Look
from biaslab.studies.sensing.labels import METHODS

LOOKS = {
    "hetero_sgd": Look(METHODS["hetero_sgd"], PALETTE[0], "o"),
    "pooled_sgd": Look(METHODS["pooled_sgd"], PALETTE[1], "s"),
    "pooled_gd": Look(METHODS["pooled_gd"], PALETTE[2], "^"),
}
