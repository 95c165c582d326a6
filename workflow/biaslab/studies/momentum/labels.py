"""The names shown in figures and tables."""

METHODS = {
    "gd": "GD",
    "gd_rescaled": "GD at η/(1 − μ)",
    "gd_matched": "GD at η(1 + μ)/(1 − μ)²",
    "sgd": "SGD",
    "heavy_ball": "Heavy ball",
    "nesterov": "Nesterov",
    "gradient_flow": "Gradient flow",
}
DATA = {
    "uncentred": "Uncentred, positive θ*",
    "uncentred_random_signs": "Uncentred, random signs",
    "centred_positive": "Centred, positive θ*",
    "centred": "Centred, random signs",
}
SIGNS = {"negative": "Negative θ*", "positive": "Positive θ*", "random": "Random signs"}
FLOWS = {
    "none": "Gradient flow",
    "rest": "Second order, from rest",
    "matched": "Second order, matched",
}
