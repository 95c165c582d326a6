"""Score a model and each of its members on clean, corrupted and shuffled test rows.

The `predictor` column is `model` (the kept members' mean logit), `member_<i>`, or `picked`: the
kept member that does best on validation rows whose simple features are shuffled. `answer` marks the
one that the method would deliver.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from biaslab._groups import worst_accuracy
from biaslab.metrics.diversity import logit_correlation, mistake_diversity
from biaslab.metrics.mixing import ConstantModelError, mixing_metrics
from biaslab.models import _logits
from biaslab.models._rows import Rows, map_rows
from biaslab.models.ensemble import Ensemble
from biaslab.pipeline.task import Task
from biaslab.studies.shared.measuring import metric_rows
from biaslab.studies.simplicity.evaluate.inputs import Damage, scored_inputs
from biaslab.studies.simplicity.stored import (
    accuracy_on,
    chance_on,
    has_shuffled,
    load_ensemble,
    load_split,
)

Row = dict[str, Any]


def accuracy(task: Task) -> None:
    model = load_ensemble(task)
    _, y = load_split(task, "test")
    picked = _pick(task, model)
    answer, rows = "picked" if task.inputs["model"].notes["picks"] else "model", []
    for corruption, level, inputs, damage in scored_inputs(task):
        members = _member_logits(model, inputs, damage() if damage else None)
        logits = {"model": torch.stack(members[: model.kept]).mean(0)}
        if len(members) > 1:
            logits |= {f"member_{index}": each for index, each in enumerate(members)}
        if picked is not None:
            logits["picked"] = members[picked]
        for predictor, each in logits.items():
            labels = {"predictor": predictor, "corruption": corruption, "level": level}
            labels["answer"] = predictor == answer
            rows.append({"metric": "accuracy", "value": accuracy_on(task, "test", each), **labels})
        if corruption == "none":
            labels = {"predictor": answer, "corruption": corruption, "answer": True}
            rows += [row | labels for row in _other_metrics(task, logits[answer], y)]
            rows += _diversity(members, y)
    rows.append({"metric": "chance_accuracy", "value": chance_on(task, "test")})
    if len(model.members) > 1:
        rows.append({"metric": "members_kept", "value": model.kept})
    if picked is not None:
        rows.append({"metric": "picked_member", "value": picked})
    task.metrics.update(_headlines(rows))
    if "basis" in task.inputs:
        member = picked if answer == "picked" else None if len(model.members) > 1 else 0
        delivered = model if member is None else model.members[member]
        for name, value in _on_erms_basis(task, delivered).items():
            task.metrics[name] = value
            rows.append({"metric": f"{name}_erm_basis", "value": value})
        task.notes["description"] = "Its p_pc and p_perp_pc are for the P of this seed's ERM."
    task.save_table("scores", rows)
    task.notes["network"] = {}
    task.notes["answer"] = picked if answer == "picked" else None


def _on_erms_basis(task: Task, model: nn.Module) -> dict[str, float]:
    """How far it still depends on the P of the same seed's ERM, over the same pairs."""
    source = task.inputs["basis"]
    basis, pairs = (
        np.load(source.folder / "basis.npz")["basis"],
        source.record["spec"]["params"]["pairs"],
    )
    try:
        found = mixing_metrics(
            model, load_split(task, "test")[0], basis, seed=task.seed, pairs=pairs
        )
    except ConstantModelError:
        return {}
    return {"p_pc": found.p_pc, "p_perp_pc": found.p_perp_pc}


def _other_metrics(task: Task, logits: Tensor, y: Tensor) -> Iterator[Row]:
    groups = task.function("groups")(task) if "groups" in task.calls else None
    if groups is not None:
        right = (_logits.predict(logits) == y).cpu().numpy()
        yield {"metric": "worst_group_accuracy", "value": float(worst_accuracy(right, groups))}
    yield from metric_rows(task, y.cpu().numpy(), logits.cpu().numpy(), groups)


def _pick(task: Task, model: Ensemble) -> int | None:
    if len(model.members) == 1 or not has_shuffled(task):
        return None
    x, y = load_split(task, "val_shuffled")
    scores = [_logits.accuracy(map_rows(member, x), y) for member in model.members[: model.kept]]
    return scores.index(max(scores))


def _member_logits(model: Ensemble, inputs: Rows, damage: Damage | None) -> list[Tensor]:
    def logits(rows: Tensor) -> Tensor:
        rows = damage(rows) if damage else rows
        return torch.stack([member(rows).reshape(len(rows), -1) for member in model.members], 1)

    return [each.contiguous() for each in map_rows(logits, inputs).unbind(1)]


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
        elif row.get("answer", predictor == "model"):
            yield row["metric"], row["value"]
        elif predictor == "member_1" and not row["metric"].endswith("_errors"):
            yield f"second_member/{row['metric']}", row["value"]
