"""The studies, by the name of their target and config section."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from biaslab.pipeline.spec import Study

STUDIES = {
    "simplicity": "biaslab.studies.simplicity.plan:STUDY",
    "features": "biaslab.studies.features.plan:STUDY",
    "sensing": "biaslab.studies.sensing.plan:STUDY",
    "sharpness": "biaslab.studies.sharpness.plan:STUDY",
    "momentum": "biaslab.studies.momentum.plan:STUDY",
}


def load_studies() -> dict[str, "Study"]:
    return {name: pkgutil.resolve_name(study) for name, study in STUDIES.items()}
