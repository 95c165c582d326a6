"""One colour and marker for each method, in every figure."""

from biaslab.report.style import PALETTE
from biaslab.studies._sweeps.drawing import Look
from biaslab.studies.sharpness.labels import METHODS

LOOKS = {
    "sgd": Look(METHODS["sgd"], PALETTE[1], "s"),
    "label_noise": Look(METHODS["label_noise"], PALETTE[0], "o"),
    "sam": Look(METHODS["sam"], PALETTE[2], "^"),
    "flow": Look(METHODS["flow"], "0.15", "D", "--"),
}
