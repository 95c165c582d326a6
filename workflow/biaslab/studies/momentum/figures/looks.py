"""One colour and marker for each method, in every figure."""

from biaslab.report.style import PALETTE
from biaslab.studies._sweeps.drawing import Look
from biaslab.studies.momentum.labels import METHODS

LOOKS = {
    "gd": Look(METHODS["gd"], PALETTE[0], "o"),
    "gd_rescaled": Look(METHODS["gd_rescaled"], PALETTE[9], "D"),
    "gd_matched": Look(METHODS["gd_matched"], PALETTE[4], "P"),
    "sgd": Look(METHODS["sgd"], PALETTE[1], "s"),
    "heavy_ball": Look(METHODS["heavy_ball"], PALETTE[3], "^"),
    "nesterov": Look(METHODS["nesterov"], PALETTE[2], "v"),
}
