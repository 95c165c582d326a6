"""Score every candidate on every held-out split, and report the one that each rule chooses."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from biaslab.metrics.groups import accuracy_at_test_mix, accuracy_at_training_mix, group_accuracies
from biaslab.metrics.selection import select_candidate
from biaslab.pipeline.task import Task
from biaslab.studies.features.candidates import load_candidates
from biaslab.studies.features.evaluate.judge import Judge, worst_accuracy
from biaslab.studies.features.source import held_out_splits, split_sizes, validation_splits

Row = dict[str, Any]

_NOT_SETTINGS = ("objective", "fitted_for", "diverged")


def scores(task: Task) -> None:
    scoring = _Scoring(task)
    rows = [row for facet, members in scoring.facets() for row in scoring.report(facet, members)]
    trained, start = task.inputs["candidates"].notes, task.inputs.get("start")
    own_start = start and start.record["spec"]["trial"] == scoring.trial
    learner = start.notes if start and own_start else {}
    for stage in learner.get("stages", []):
        rows += [{"metric": k, "value": v, **stage["settings"]} for k, v in stage["facts"].items()]
    rows.append({"metric": "epochs", "value": learner.get("epochs", 0) + trained["epochs"]})
    task.save_table("scores", rows)
    curves = {f"{rule}_score": values.tolist() for rule, values in scoring.curves.items()}
    task.save_table(
        "candidate_scores",
        [s | {k: v[i] for k, v in curves.items()} for i, s in enumerate(scoring.settings)],
    )
    task.notes.update(
        diverged=sum(row["value"] for row in rows if row["metric"] == "diverged"),
        about=scoring.judge.about,
        main_rule=scoring.main_rule,
        warnings=[*learner.get("warnings", []), *trained["warnings"]],
        refusals=trained["refusals"],
        group_labels=trained.get("group_labels"),
    )
    task.metrics.update(_headlines(rows, scoring.main_rule, task.params["by"]))


class _Scoring:
    def __init__(self, task: Task) -> None:
        self._task, source = task, task.inputs["candidates"]
        self.judge: Judge = task.function("judge")(task)
        self.trial = source.record["spec"]["trial"]
        self.settings, flat = load_candidates(source.folder)
        sizes = split_sizes(task)
        splits, self._validation = held_out_splits(sizes), validation_splits(sizes)
        ends = np.cumsum([sizes[split] for split in splits])[:-1]
        self._predictions = dict(zip(splits, np.split(flat, ends, axis=1), strict=True))
        self._test, self._train = self.judge.labels("test"), self.judge.labels("train")
        by_groups = task.params["by_groups"]
        self.main_rule = "worst_group" if by_groups else list(self._validation)[-1]
        self.curves = {} if not self.settings else self._by_groups() if by_groups else self._own()

    def facets(self) -> Iterator[tuple[Row, list[int]]]:
        """The sets of candidates from each of which a rule takes one."""
        columns = ["objective", *self._task.params["by"]]
        found: dict[tuple[Any, ...], list[int]] = {}
        for index, settings in enumerate(self.settings):
            key = tuple((name, settings[name]) for name in columns if name in settings)
            found.setdefault(key, []).append(index)
        return ((dict(key), members) for key, members in found.items())

    def report(self, facet: Row, members: Sequence[int]) -> Iterator[Row]:
        yield {"metric": "diverged", "value": self._count_diverged(members), **facet}
        for rule in ("last", *self.curves):
            if (chosen := self._choose(rule, members)) is None:
                continue
            labels = {**facet, "rule": rule}
            values = {"test_score": self.curves["oracle"][chosen]}
            if rule not in ("last", "oracle"):
                values["validation_score"] = self.curves[rule][chosen]
            for name, value in self.settings[chosen].items():
                if value is not None and name not in (*_NOT_SETTINGS, *facet):
                    values[f"chosen_{name}"] = value
            yield from ({"metric": k, "value": float(v), **labels} for k, v in values.items())
            wanted = self._task.params["by_groups"] or rule == self.main_rule
            if wanted and facet.get("objective") != "dfr_s":
                yield from (row | labels for row in self._group_rows(chosen, rule))

    def _count_diverged(self, members: Sequence[int]) -> int:
        runs = [self.settings[i] for i in members if self.settings[i].get("diverged")]
        return len({repr({**settings, "step": 0}) for settings in runs})

    def _choose(self, rule: str, members: Sequence[int]) -> int | None:
        """A refitted head counts only for the rule whose split it was fitted on."""
        allowed = (None, next(iter(self._validation)) if rule == "last" else rule)
        eligible = [
            index
            for index in members
            if not self.settings[index].get("diverged")
            and (rule == "oracle" or self.settings[index].get("fitted_for") in allowed)
        ]
        if not eligible:
            return None
        if rule == "last":
            return eligible[-1]
        curve = self.curves[rule][eligible]
        if rule == "oracle":
            return eligible[select_candidate("oracle", test=curve)]
        if rule == "shifted":
            return eligible[select_candidate("shifted", shifted=curve)]
        return eligible[select_candidate("in_distribution", validation=curve)]

    def _own(self) -> dict[str, np.ndarray]:
        """The data set's own metric. DFR-s predicts the attribute, and gets its worst value's."""
        is_probe = np.array([each["objective"] == "dfr_s" for each in self.settings])
        curves = {}
        for rule, split in {**self._validation, "oracle": "test"}.items():
            predictions, curves[rule] = self._predictions[split], np.zeros(len(is_probe))
            if not is_probe.all():
                curves[rule][~is_probe] = self.judge.score(split, predictions[~is_probe])
            if is_probe.any() and (attribute := self.judge.labels(split).attribute) is not None:
                right = predictions[is_probe] == attribute
                curves[rule][is_probe] = worst_accuracy(right, attribute)
        return curves

    def _by_groups(self) -> dict[str, np.ndarray]:
        """On the validation rows and groups that the method allows itself to be judged by."""
        split = next(iter(self._validation.values()))
        labels = self.judge.labels(split)
        with np.load(self._task.inputs["candidates"].folder / "selection.npz") as own:
            rows, groups = own.get("rows", labels.distinct), own.get("groups", labels.groups)
        right = (self._predictions[split] == labels.y)[:, rows]
        on_test = (self._predictions["test"] == self._test.y)[:, self._test.distinct]
        return {
            "mean_accuracy": right.mean(1),
            "worst_group": worst_accuracy(right, groups[rows]),
            "oracle": worst_accuracy(on_test, self._test.groups[self._test.distinct]),
        }

    def _group_rows(self, chosen: int, rule: str) -> Iterator[Row]:
        rows = self._test.distinct
        y, groups = self._test.y[rows], self._test.groups[rows]
        predicted, training = self._predictions["test"][chosen, rows], self._train.groups
        found = group_accuracies(y, predicted, groups)
        yield {"metric": "worst_group_accuracy", "value": min(each.accuracy for each in found)}
        yield {"metric": "accuracy", "value": accuracy_at_test_mix(y, predicted)}
        if groups.ndim == 1 and np.isin(training, groups).all():
            value = accuracy_at_training_mix(y, predicted, groups, training)
            yield {"metric": "accuracy_at_training_mix", "value": value}
        for each in found if rule == "worst_group" else ():
            name = self.judge.group_names.get(each.group, str(each.group))
            for part in ("count", "accuracy", "low", "high"):
                yield {"metric": f"group_{part}", "value": getattr(each, part), "group": name}


def _headlines(rows: list[Row], main_rule: str, by: Sequence[str]) -> Mapping[str, float]:
    """The few numbers that MLflow compares; scores.csv beside them has the rest."""
    found = {}
    for row in rows:
        shown = ["test_score"] if "objective" in row else ["worst_group_accuracy", "accuracy"]
        if row.get("rule") == main_rule and row["metric"] in shown:
            place = [f"{name}_{row[name]}" for name in by] + [row.get("objective"), row["metric"]]
            found["/".join(filter(None, place))] = row["value"]
    return found
