"""What each method costs to train, beside what it reaches."""

import pandas as pd

from biaslab._phrases import counted
from biaslab.pipeline.store.timings import seconds_of
from biaslab.pipeline.task import Task
from biaslab.report.scores import rows_where
from biaslab.studies.features import labels
from biaslab.studies.features.tables.common import Row, cell, reference_rows, save_rows

_SCORE = "Score"


def cost(task: Task) -> None:
    facts, scores, rows = labels.about(task), labels.in_percent(task), []
    names, rules = labels.learner_names(task), {}
    for notes in labels.evaluations(task):
        rules[notes["experiment"]] = notes["main_rule"]
    group_methods = [notes["method"] for notes in labels.evaluations(task, "groups")]
    spent = _spent(task, [*names, *group_methods])
    for (experiment, method, entry), own in spent.groupby(
        ["experiment", "method", "entry"], sort=False
    ):
        rule = rules.get(experiment)
        chosen = rows_where(scores, experiment=experiment, method=method, rule=rule)
        if entry == "group_method":
            name, part = labels.titles(task)[str(method)], "Group method, whole grid"
            score = cell(chosen, metric="worst_group_accuracy")
        elif entry == "features":
            name, part = names[str(method)], "Pre-training"
            score = cell(chosen, role="test", objective="own_head")
        else:
            kind = "frozen head" if entry == "heads" else "unfrozen objective"
            name, part = names[str(method)], f"Then {counted(int(own['heads'].max()), kind)}"
            score = cell(_best_objective(chosen))
        row: Row = {"Method": name, "Part": part, "Rule": labels.RULES.get(str(rule))}
        row["Passes"] = f"{rows_where(own, metric='passes')['value'].mean():,.1f}"
        rows.append(row | {"Seconds": cell(own, 2, metric="seconds"), _SCORE: score})
    rows += reference_rows("Method", {_SCORE: facts})
    caption = (
        f"{facts['title']}: the cost of one seed. A pass takes the featurizer forwards and "
        "backwards over as many rows as there are for training. Seconds include predicting "
        f"held-out rows, and depend on the machine. The score is the {facts['score']} of the own "
        "head or of the objective that validates best, and the worst group's for a group method."
    )
    save_rows(task, rows, 3, caption)


def _spent(task: Task, methods: list[str]) -> pd.DataFrame:
    rows = []
    for source in task.inputs.values():
        spec = source.record["spec"]
        if spec["stage"] == "train" and spec["trial"]["method"] in methods:
            run = {name: spec["trial"][name] for name in ("experiment", "method")}
            run |= {"entry": spec["entry"].rpartition(":")[2], "heads": source.notes.get("heads")}
            rows.append(run | {"metric": "passes", "value": source.notes["epochs"]})
            rows.append(run | {"metric": "seconds", "value": seconds_of(source.record)})
    # A learner's pre-training comes before what builds on it.
    order = {method: place for place, method in enumerate(dict.fromkeys(r["method"] for r in rows))}
    rows.sort(key=lambda r: (r["entry"] == "group_method", order[r["method"]], r["entry"]))
    return pd.DataFrame(rows)


def _best_objective(scores: pd.DataFrame) -> pd.DataFrame:
    """DFR was fitted on the validation rows, so they cannot compare it with the others."""
    fair = scores[~scores["objective"].isin(["own_head", "dfr", "dfr_s"])]
    ranked = rows_where(fair, role="validation").sort_values("value", kind="stable")
    best = ranked.drop_duplicates("seed", keep="last")[["seed", "objective"]]
    return rows_where(fair, role="test").merge(best)
