"""Worst-group test accuracy of an audit's returned model, beside fixed methods."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.audit.tasks import TASKS, Task
from biaslab.audit.fit.fitting import fit_methods
from biaslab.audit.model.encoders import encode
from biaslab.audit.prepare.rows import read_rows
from biaslab.metrics.groups import worst_group_accuracy

# The points by which an audit must be ahead of reweighted logistic regression.
MARGINS = {"adult": 1.5, "planted": 3, "pacs_balanced": 5}
USUAL_MARGIN = -2


def audit_scores(task: Task, seed: int, *, told: bool = True) -> dict[str, float]:
    """The code of the generate and train stages. Unless `told`, it is not given the group."""
    options = {"file": "", "label": "label", "split": "split", "text": task.text, "seed": seed}
    rows = read_rows(task.frame, options | {"group": [task.group]})
    y, attribute, units, test = (
        rows.about[c].to_numpy() for c in ("y", "attribute", "unit", "test")
    )

    def inputs(chosen: np.ndarray) -> Any:
        if task.text:
            return rows.about["content"][chosen].tolist()
        return rows.table[chosen] if task.features is None else task.features[chosen]

    fitted = fit_methods(
        inputs(~test),
        y[~test],
        attribute[~test] if told else None,
        units[~test],
        classes=2,
        group_columns=[task.group] if told else [],
        seed=seed,
    )
    design, groups = (
        encode(fitted.encoder, inputs(test)),
        list(zip(y[test], attribute[test], strict=True)),
    )
    scores = {
        name: worst_group_accuracy(y[test], scorer(design).argmax(1), groups)
        for name, scorer in fitted.scorers.items()
    }
    if not told:
        return {name: scores[name] for name in ("erm", "class_balanced", "xrm")}
    return {"erm": scores["erm"], "audit": scores[fitted.chosen]}


def measure(data: Path, tasks: Iterable[str], seeds: Iterable[int], told: bool) -> pd.DataFrame:
    from benchmarks.audit.baselines import baseline_scores  # Only this part needs fairlearn.

    found = []
    for name in tasks:
        for seed in seeds:
            task = TASKS[name](data, seed)
            scores = audit_scores(task, seed, told=told)
            scores |= baseline_scores(task, seed) if told else {}
            found.append({"task": name, "seed": seed, **scores})
            print(name, seed, *(f"{k}={v:.3f}" for k, v in scores.items()), flush=True)
    return pd.DataFrame(found)


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """Means in percent. The oracle is the fixed method with the best mean on these test rows."""
    by_split = 100 * scores.set_index(["task", "seed"])
    means = by_split.groupby("task", sort=False).mean()
    if "audit" not in means:
        return means
    fixed = means.drop(columns=["erm", "audit"])
    lead = (by_split["audit"] - by_split["reweighted_logistic"]).groupby("task", sort=False)
    needed = pd.Series([MARGINS.get(task, USUAL_MARGIN) for task in means.index], means.index)
    return means.assign(
        oracle=fixed.max(axis=1),
        oracle_method=fixed.idxmax(axis=1),
        lead=lead.mean(),
        lead_error=lead.sem(),
        least_lead=lead.min(),
        needed=needed,
        met=lead.mean() >= needed,
    )
