"""Methods by their name in the config. A key covers only the entries that its run uses."""

from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class Method:
    """A training method. `function` is its `module:function`, which only jobs import.

    `options` is a Settings class with defaults, whose fields reach the function as keywords.
    The rest is for the simplicity study. `extends_erm`: it takes ERM's networks as `first`.
    `needs_shift`: it reads shifted inputs. `split`: the rows that it trains on.
    """

    function: str
    _: KW_ONLY
    options: type[Any] | None = None
    extends_erm: bool = False
    needs_shift: bool = False
    split: str = "train"


METHODS = {
    "erm": Method("biaslab.methods.erm:train_erm"),
    "independent": Method(
        "biaslab.methods.ensembles.independent:train_independent", extends_erm=True
    ),
    "orthop": Method("biaslab.methods.ensembles.orthop:train_orthop", extends_erm=True),
    "spectral_decoupling": Method(
        "biaslab.methods.objectives.spectral_decoupling:train_spectral_decoupling"
    ),
    "more_decay": Method("biaslab.methods.objectives.weight_decay:train_with_more_decay"),
    "noise_augmentation": Method("biaslab.methods.objectives.noise_augmentation:train_with_noise"),
    "dbat": Method("biaslab.methods.ensembles.dbat:train_dbat", extends_erm=True, needs_shift=True),
    "divdis": Method("biaslab.methods.ensembles.divdis:train_divdis", needs_shift=True),
    "shuffled_training": Method(
        "biaslab.methods.erm:train_erm", needs_shift=True, split="train_shuffled"
    ),
}

_GRADIENT_SVD = "biaslab.methods.subspaces.directions:gradient_svd"
_RANDOM = "biaslab.methods.subspaces.directions:random_directions"
_BY_LABELS = "biaslab.methods.subspaces.refinement:refine_by_labels"

# Ways to find P: a finder orders the input directions, and a refiner improves the first k.
FINDERS = {
    "weights_svd": {"finder": "biaslab.methods.subspaces.directions:weights_svd"},
    "gradient_svd": {"finder": _GRADIENT_SVD},
    "refined": {
        "finder": _GRADIENT_SVD,
        "refiner": "biaslab.methods.subspaces.refinement:refine_by_mixing",
    },
    "optimised": {"finder": _GRADIENT_SVD, "refiner": _BY_LABELS},
    "optimised_from_random": {"finder": _RANDOM, "refiner": _BY_LABELS},
    "pca": {"finder": "biaslab.methods.subspaces.directions:principal_components"},
    "random": {"finder": _RANDOM},
}
