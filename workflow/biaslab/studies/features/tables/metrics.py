"""Every chosen model, by each of the config's `metrics`."""

from biaslab.pipeline.task import Task
from biaslab.report.scores import rows_where
from biaslab.studies.features import labels
from biaslab.studies.features.tables.common import Row, cell, save_rows

_EXPERIMENTS = {"frozen": "{} features", "unfrozen": "{}, unfrozen", "groups": "{}"}


def metrics(task: Task) -> None:
    facts, scores, names = labels.about(task), labels.in_percent(task), labels.titles(task)
    columns = {"accuracy": ("Accuracy", 1), "worst_group_accuracy": ("Worst group", 1)}
    for name, about in labels.added_metrics(task).items():
        is_share = about["unit"] == "share"
        unit = f" ({about['unit']})" if about["unit"] and not is_share else ""
        columns[name] = (about["title"] + unit, 1 if is_share else 3)
    rows: list[Row] = []
    rules = {(e["experiment"], e["method"]): e["main_rule"] for e in labels.evaluations(task)}
    for (experiment, method), rule in rules.items():
        chosen = rows_where(scores, experiment=experiment, method=method, rule=rule)
        measured = rows_where(chosen, metric=list(columns))
        for objective, own in measured.groupby(measured["objective"].fillna(""), sort=False):
            row = {"Method": _EXPERIMENTS[experiment].format(names[method])}
            row["Objective"] = names.get(str(objective), "")
            rows.append(
                row | {t: cell(own, digits, metric=m) for m, (t, digits) in columns.items()}
            )
    caption = (
        f"{facts['title']}: each model that validation rows chose, on the test rows, as mean ± "
        "standard deviation over seeds. Accuracies and other shares are in percent."
    )
    save_rows(task, rows, 2 if rows else 0, caption)
