"""Score a model and each of its members on clean, corrupted and shuffled test rows.

The `predictor` column is `model` (the kept members' mean logit), `member_<i>`, or `picked`: the
kept member that does best on validation rows whose simple features are shuffled.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from biaslab.metrics._corruptions import blur, gaussian_noise, impulse_noise
from biaslab.metrics.diversity import logit_correlation, mistake_diversity
from biaslab.models import _logits
from biaslab.models._noise import noise_unit
from biaslab.models.ensemble import Ensemble
from biaslab.pipeline.task import Task
from biaslab.studies.simplicity.stored import load_model, load_split

Row = dict[str, Any]
_Version = tuple[str, float | None, Tensor]

_latest_inputs: dict[str, list[_Version]] = {}


def accuracy(task: Task) -> None:
    model = load_model(task)
    _, y = load_split(task, "test")
    picked = _pick(task, model)
    rows = []
    for corruption, level, inputs in _shared_test_inputs(task):
        members = [member(inputs) for member in model.members]
        logits = {"model": torch.stack(members[: model.kept]).mean(0)}
        if len(members) > 1:
            logits |= {f"member_{index}": each for index, each in enumerate(members)}
        if picked is not None:
            logits["picked"] = members[picked]
        for predictor, each in logits.items():
            labels = {"predictor": predictor, "corruption": corruption, "level": level}
            rows.append({"metric": "accuracy", "value": _logits.accuracy(each, y), **labels})
        if corruption == "none":
            rows += _diversity(members, y)
    if len(model.members) > 1:
        rows.append({"metric": "members_kept", "value": model.kept})
    if picked is not None:
        rows.append({"metric": "picked_member", "value": picked})
    task.save_table("scores", rows)
    task.metrics.update(_headlines(rows))


def _pick(task: Task, model: Ensemble) -> int | None:
    if len(model.members) == 1 or not task.inputs["data"].notes["planted"]:
        return None
    x, y = load_split(task, "val_shuffled")
    return max(range(model.kept), key=lambda index: _logits.accuracy(model.members[index](x), y))


def _shared_test_inputs(task: Task) -> list[_Version]:
    """Draws depend on the seed alone, so every method and member faces the same noise."""
    key = repr((task.inputs["data"].folder, task.params, task.seed, task.device))
    if key not in _latest_inputs:
        _latest_inputs.clear()
        _latest_inputs[key] = list(_test_inputs(task))
    return _latest_inputs[key]


def _test_inputs(task: Task) -> Iterator[_Version]:
    x, _ = load_split(task, "test")
    notes, levels = task.inputs["data"].notes, task.params["corruptions"]
    yield "none", None, x
    if notes["planted"]:
        yield "shuffled", None, load_split(task, "test_shuffled")[0]
    unit = float(noise_unit(load_split(task, "train")[0]))
    for level in levels.get("gaussian", []):
        yield "gaussian", level, gaussian_noise(x, level * unit, task.seed)
    for level in levels.get("impulse", []):
        yield "impulse", level, impulse_noise(x, level, task.seed)
    for level in levels.get("blur", []):
        yield "blur", level, blur(x, level, notes["image_shape"])


def _diversity(members: list[Tensor], y: Tensor) -> Iterator[Row]:
    """Each later member against the first."""
    for index, logits in enumerate(members[1:], 1):
        mistakes = mistake_diversity(y, _logits.predict(members[0]), _logits.predict(logits))
        values = {
            "mistake_diversity": mistakes.value,
            "first_errors": mistakes.first_errors,
            "member_errors": mistakes.second_errors,
            "shared_errors": mistakes.shared_errors,
            "logit_correlation": logit_correlation(y, members[0], logits),
        }
        for name, value in values.items():
            yield {"metric": name, "value": value, "predictor": f"member_{index}"}


def _headlines(rows: list[Row]) -> Iterator[tuple[str, float]]:
    """The few numbers that MLflow compares; scores.csv beside them has the rest."""
    for row in rows:
        predictor, corruption = row.get("predictor", "model"), row.get("corruption", "none")
        if row["metric"] == "accuracy" and corruption != "none":
            level = "" if row["level"] is None else f"_{row['level']:g}"
            if predictor == "model" or (predictor, corruption) == ("picked", "shuffled"):
                suffix = "" if predictor == "model" else "_picked"
                yield f"shifted/{corruption}{level}{suffix}", row["value"]
        elif predictor == "model":
            yield row["metric"], row["value"]
        elif predictor == "member_1" and not row["metric"].endswith("_errors"):
            yield f"second_member/{row['metric']}", row["value"]
