"""Group reweighting, with a candidate for each strength of l2."""

from dataclasses import replace

from biaslab.extend import needs_group_labels
from biaslab.methods import LabelledRows, Monitor, Schedule, Trained, reweight_groups
from biaslab.models import Classifier


@needs_group_labels("training")
def train(
    model: Classifier,
    rows: LabelledRows,
    validation: LabelledRows,
    schedule: Schedule,
    *,
    seed: int,
    monitor: Monitor | None,
    l2: list[float],
) -> list[Trained]:
    return [
        replace(trained, settings={"l2": each})
        for each in l2
        for trained in reweight_groups(
            model, rows, validation, replace(schedule, l2=each), seed=seed, monitor=monitor
        )
    ]
