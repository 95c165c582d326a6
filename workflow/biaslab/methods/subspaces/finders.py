"""Ways to find P, by name: a finder orders the input directions, and a refiner improves some."""

from collections.abc import Callable

from torch import Tensor

from biaslab.methods.subspaces.directions import (
    gradient_svd,
    principal_components,
    random_directions,
    weights_svd,
)
from biaslab.methods.subspaces.refinement import refine_by_labels, refine_by_mixing

FINDERS: dict[str, tuple[Callable[..., Tensor], Callable[..., Tensor] | None]] = {
    "weights_svd": (weights_svd, None),
    "gradient_svd": (gradient_svd, None),
    "refined": (gradient_svd, refine_by_mixing),
    "optimised": (gradient_svd, refine_by_labels),
    "optimised_from_random": (random_directions, refine_by_labels),
    "pca": (principal_components, None),
    "random": (random_directions, None),
}
