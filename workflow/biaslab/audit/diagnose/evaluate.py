"""Score the methods on test rows, and find out what the first model leans on and where it fails."""

import json
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.feature_selection import chi2

from biaslab._streams import stream
from biaslab.audit.diagnose.artefacts import association
from biaslab.audit.diagnose.reliance import scorer_reliance
from biaslab.audit.diagnose.scores import compare_groups, score_methods
from biaslab.audit.diagnose.slices import Slice, failing_slices
from biaslab.audit.diagnose.suspects import examine
from biaslab.audit.fit.axes import principal_axes
from biaslab.audit.fit.trained import load_encoder, load_scorer, returned_method
from biaslab.audit.model.encoders import encode
from biaslab.audit.prepare.stored import load_about, load_inputs, load_schema, load_table
from biaslab.pipeline.task import Task

_COLUMNS_SHOWN = 12
_ROWS_FOR_RELIANCE = 2000
_ROWS_FOR_DIRECTIONS = 20_000
_WORDS_EXAMINED = 30
_CLUSTERS = 8
_EXAMPLES = 6
_STRONG_ASSOCIATION = 0.5


def evaluate(task: Task) -> None:
    audit = _Evaluation(task)
    about, attributes = audit.about, len(task.inputs["rows"].notes["attributes"])
    before, after = audit.predictions[audit.before], audit.predictions[audit.chosen]
    methods = score_methods(about, attributes, audit.predictions)
    worst = about["y"] * attributes + about["attribute"] == methods[audit.before]["worst"]
    findings = {
        "before": audit.before,
        "chosen": audit.chosen,
        "methods": methods,
        "groups": compare_groups(about, attributes, before, after),
        "mistakes_in_worst": audit.mistakes(worst.to_numpy()),
        "slices": [audit.describe(each) for each in audit.slices],
        **(audit.table_findings() if task.params["kind"] == "table" else audit.content_findings()),
    }
    text = json.dumps(findings, allow_nan=False)
    (task.folder / "findings.json").write_text(text, encoding="utf-8")


class _Evaluation:
    """`before` is the user's model if there is one, and else ERM."""

    def __init__(self, task: Task) -> None:
        self._task, self._seed = task, task.params["seed"]
        self.about = about = load_about(task, test_labels=True)
        self._y, self._test = about["y"].to_numpy(), about["test"].to_numpy()
        self._table, self._encoder = load_table(task, len(about)), load_encoder(task)
        self._design = encode(self._encoder, load_inputs(task, about, np.ones(len(about), bool)))
        self._scorers = {n: load_scorer(task, n) for n in task.inputs["models"].notes["methods"]}
        self.chosen, self.before = returned_method(task), "erm"
        test_design = self._design.take(np.flatnonzero(self._test))
        self.predictions = {n: scorer(test_design).argmax(1) for n, scorer in self._scorers.items()}
        # The first model's predictions for the rows that it did not learn from.
        self._answers, self._held_out = np.full(len(about), -1), ~self._test
        self._answers[~self._test] = np.load(task.inputs["models"].folder / "held_out.npy")
        if "existing" in about:
            self.before, self._answers = "existing", about["existing"].to_numpy()
            self._held_out = (about["unseen"].to_numpy() | self._test) & (self._answers != -2)
            self.predictions = {"existing": self._answers[self._test], **self.predictions}

    @cached_property
    def slices(self) -> list[Slice]:
        table = self._table
        if self._task.params["kind"] != "table":
            table = pd.concat([table, self._clusters()], axis=1)
        kinds = load_schema(self._task).kinds
        return failing_slices(table, self._y, self._answers == self._y, self._held_out, kinds)

    def describe(self, found: Slice) -> dict[str, Any]:
        tested = found.members[self._test]
        on_test = {
            when: float((self.predictions[method][tested] == found.label).mean())
            for when, method in (("before", self.before), ("after", self.chosen))
            if tested.any()
        }
        return {name: value for name, value in vars(found).items() if name != "members"} | {
            "is_column": found.column in self._table,
            "test_rows": int(tested.sum()),
            "examples": self.mistakes(found.members),
            **on_test,
        }

    def mistakes(self, members: np.ndarray) -> list[int]:
        wrong = np.flatnonzero(members & self._held_out & (self._answers != self._y))
        return stream(self._seed, "examples").permutation(wrong)[:_EXAMPLES].tolist()

    def table_findings(self) -> dict[str, Any]:
        findings = self._leaning(self._table)
        findings["columns"] = shown = findings["columns"][:_COLUMNS_SHOWN]
        places = [list(self._table).index(entry["column"]) for entry in shown]
        rows = self._sample(self._test, _ROWS_FOR_RELIANCE)
        design, scorer = self._design.take(rows), self._scorers[self.chosen]
        lost = scorer_reliance(scorer, design, self._y[rows], places, self._seed).lost
        for entry, place in zip(shown, places, strict=True):
            entry["lost_after"] = lost[place]
        return findings

    def content_findings(self) -> dict[str, Any]:
        from biaslab.audit.diagnose.directions import Space  # torch is slow to import.

        rows = np.r_[
            tuple(self._sample(s, _ROWS_FOR_DIRECTIONS) for s in (~self._test, self._test))
        ]
        scorers = {name: self._scorers[name] for name in ("erm", self.chosen)}
        space = Space(self._design.linear[rows], self._test[rows], scorers, self._seed)
        words = self._encoder.get("words")
        directions = space.ends("erm", words)
        for end in (end for direction in directions for end in direction["ends"]):
            end["rows"] = rows[end["rows"]].tolist()
        return {
            "suspects": (self._word_suspects(words) if words else []) + self._companions(),
            "mixing": [entry for name in scorers for entry in space.mixing(name)],
            "directions": directions,
        }

    @cached_property
    def _imitated(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows and their targets. The user's model is seen only through its predictions."""
        if self.before == "existing" and len(np.unique(self._answers[self._answers >= 0])) > 1:
            return self._answers >= 0, self._answers[self._answers >= 0]
        return ~self._test, self._y[~self._test]

    def _leaning(self, table: pd.DataFrame) -> dict[str, Any]:
        rows, target = self._imitated
        # Test rows have no block, and are here only to imitate the user's model.
        blocks = self.about["unit" if self._test[rows].any() else "block"].to_numpy()
        return asdict(examine(table[rows], target, blocks[rows], self._seed))

    def _word_suspects(self, words: list[str]) -> list[dict[str, str]]:
        rows, target = self._imitated
        present = self._design.linear > 0
        strength = np.nan_to_num(chi2(present[rows], target)[0])
        top = np.argsort(-strength, kind="stable")[:_WORDS_EXAMINED]
        table = pd.DataFrame(present[:, top].toarray().astype(float), None, [words[i] for i in top])
        return [
            {
                "column": self._task.params["text"],
                "kind": "word",
                "reason": f"has the word “{suspect['column']}”, which {suspect['reason']}",
            }
            for suspect in self._leaning(table)["suspects"]
        ]

    def _companions(self) -> list[dict[str, str]]:
        """Columns that are no input, but that go with the label and with the model's mistakes."""
        suspects: dict[str, dict[str, str]] = {}
        for found in self.slices:
            if found.column not in self._table or found.column in suspects:
                continue
            values = self._table[found.column][~self._test]
            if values.dtype.kind == "f" and values.nunique() > 10:
                values = pd.qcut(values, 4, labels=False, duplicates="drop")
            strength, chance = association(values.to_numpy(), self._y[~self._test])
            if strength >= _STRONG_ASSOCIATION and chance < 0.01:
                reason = (
                    f"is no input, but goes with the label (Cramér's V {strength:.2f}), and where "
                    f"the two disagree the model gets as few as {found.accuracy:.0%} right"
                )
                suspects[found.column] = {
                    "column": found.column,
                    "kind": "companion",
                    "reason": reason,
                }
        return list(suspects.values())

    def _clusters(self) -> pd.Series:
        matrix, rng = self._design.linear, stream(self._seed, "clusters")
        points = np.asarray(matrix @ principal_axes(matrix, 10, rng))
        sample = np.unique(points[self._sample(~self._test, _ROWS_FOR_DIRECTIONS)], axis=0)
        model = KMeans(min(_CLUSTERS, len(sample)), n_init=3, random_state=rng.integers(2**32))
        name = "cluster of similar inputs"
        while name in self._table:
            name += "*"
        return pd.Series(model.fit(sample).predict(points) + 1.0, name=name)

    def _sample(self, rows: np.ndarray, most: int) -> np.ndarray:
        return np.sort(stream(self._seed, "sample").permutation(np.flatnonzero(rows))[:most])
