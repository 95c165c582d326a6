"""The exact NTK classifier on the two inputs that set coordinate 1 against the rest."""

import math

from biaslab.models.ntk import PointMassNTK
from biaslab.pipeline.task import Task


def ntk(task: Task) -> None:
    rows = []
    for margin in task.params["margins"]:
        try:
            classifier = PointMassNTK(task.params["dimension"], margin)
            negative = classifier.logit(-margin, rest_positive=True)
            positive = classifier.logit(margin, rest_positive=False)
            # Each of the two inputs is a quarter of all mixed pairs.
            changed = 25.0 * ((negative > 0) + (positive <= 0))
        except ValueError:
            negative = positive = changed = math.nan
        values = {"logit_negative": negative, "logit_positive": positive, "p_perp_pc": changed}
        rows += [{"metric": k, "value": v, "margin": margin} for k, v in values.items()]
    task.save_table("scores", rows)
