"""An audit's findings: its methods' scores, what the models lean on, and who they fail."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from biaslab.audit.diagnose import contents
from biaslab.audit.diagnose.assessment import assess, at_chance, mistakes
from biaslab.audit.diagnose.cases import Cases, difference
from biaslab.audit.diagnose.rates import rates_by_group
from biaslab.audit.diagnose.reliance import scorer_reliance
from biaslab.audit.diagnose.scores import (
    FEWEST_TO_MEASURE,
    by_group,
    compare_groups,
    score_method,
    worst_of,
)
from biaslab.audit.diagnose.slices import failing_slices
from biaslab.audit.diagnose.suspects import examine
from biaslab.audit.fit.fitting import Fitted
from biaslab.audit.fit.held_out import calibrate
from biaslab.audit.model.encoders import Design, input_names
from biaslab.audit.model.scorer import probabilities
from biaslab.audit.prepare.answers import Answers

_LEAST_SHIFT, _SURE = 0.05, 3
_MUCH_WORSE = 0.15
_MISTAKES = 12


@dataclass(frozen=True)
class UsersModel:
    """Its `answers` on all rows, those to judge it on, and whether it cannot have seen those."""

    answers: Answers
    judged: np.ndarray
    is_unseen: bool


@dataclass
class Diagnosis:
    """`design` has all rows, and `blocks` what no fold may divide."""

    cases: Cases
    test: np.ndarray
    blocks: np.ndarray
    fitted: Fitted
    design: Design
    positive: int | None = None
    theirs: UsersModel | None = None
    seed: int = 0

    def findings(self) -> dict[str, Any]:
        """As JSON. `before` is the user's model only if it cannot have seen the test rows."""
        cases, test, theirs, chosen = self.cases, self.test, self.theirs, self.fitted.chosen
        tested = cases.take(test)
        size = len(cases.classes) * len(cases.attributes)
        training = np.bincount(cases.groups[~test], minlength=size)
        design = self.design.take(np.flatnonzero(test))
        on_test = {name: self.fitted.predict(name, design) for name in self.fitted.scorers}
        methods = {name: score_method(tested, each, training) for name, each in on_test.items()}
        before, old = "erm", self._plain
        if theirs:
            if theirs.is_unseen and theirs.judged[test].all():
                before, old = "existing", theirs.answers
            rows = test if before == "existing" else theirs.judged
            scored = score_method(cases.take(rows), theirs.answers.predicted[rows], training)
            methods = {"existing": scored, **methods}
        new = self._returned.take(test)
        plain = self._assess(self._plain, np.ones(len(cases), bool), is_theirs=False)
        counts = np.bincount(cases.y)[self.fitted.classes]
        # ERM may give up a rare class and so look like chance, where there is something to learn.
        if plain["at_chance"] and counts.max() > 2 * counts.min():
            right = self._answers("class_balanced").predicted == cases.y
            plain["at_chance"] = at_chance(cases, right)
        return {
            "before": before,
            "chosen": chosen,
            "methods": methods,
            "group_readers": self._group_readers(),
            "groups": compare_groups(tested, old.predicted[test], new.predicted, training),
            "trade": self._trade(
                old, can_pool=before == "erm" or bool(theirs and theirs.judged.all())
            ),
            "plain": plain,
            "existing": theirs
            and self._assess(theirs.answers, theirs.judged, is_theirs=True)
            | {"unseen": theirs.is_unseen},
            "shift": self._shift(),
            "harmed": self._harmed(
                old, theirs.judged if theirs and before == "existing" else np.ones(len(cases), bool)
            ),
            "rates": [] if self.positive is None else rates_by_group(tested, new, self.positive),
            "mistakes": mistakes(cases, old, test, _MISTAKES),
            "reliance": self._reliance(),
            **self._leaning(plain["slices"]),
        }

    @cached_property
    def _plain(self) -> Answers:
        return self._answers("erm")

    @cached_property
    def _returned(self) -> Answers:
        return self._answers(self.fitted.chosen)

    def _answers(self, method: str) -> Answers:
        """For every row, from a fit that did not learn from it."""
        fitted, classes = self.fitted, np.array(self.fitted.classes)
        scores = np.empty((len(self.cases), len(classes)), np.float32)
        scores[~self.test] = held_out = fitted.held_out[method]
        scores[self.test] = fitted.scorers[method](self.design.take(np.flatnonzero(self.test)))
        y = np.searchsorted(classes, self.cases.y[~self.test])
        calibration = (
            fitted.calibration if method == fitted.chosen else calibrate(held_out, y, shift=False)
        )
        shares = probabilities(scores, calibration)
        return Answers(
            classes[scores.argmax(1)], shares[:, classes == self.positive].sum(1), shares.max(1)
        )

    @cached_property
    def _sliced(self) -> Cases:
        """Texts, images and embeddings are also sliced by their clusters."""
        if self.fitted.encoder["kind"] == "table":
            return self.cases
        clusters = contents.clusters(self.design, self.test, self.cases.table, self.seed)
        return replace(self.cases, table=pd.concat([self.cases.table, clusters], axis=1))

    def _assess(self, answers: Answers, rows: np.ndarray, *, is_theirs: bool) -> dict[str, Any]:
        is_compared = not is_theirs or bool(self.theirs and self.theirs.is_unseen)
        return assess(
            self._sliced.take(rows),
            answers.take(rows),
            self.positive,
            is_theirs=is_theirs,
            reference=self._plain.predicted[rows] if is_theirs else None,
            repaired=self._returned.predicted[rows] if is_compared else None,
        )

    def _trade(self, old: Answers, *, can_pool: bool) -> dict[str, Any]:
        """On test rows, or with the held-out ones too where only that measures a group."""
        groups = self.cases.groups
        few, many = (np.bincount(groups, rows) >= FEWEST_TO_MEASURE for rows in (self.test, None))
        is_pooled = can_pool and bool((many & ~few).any())
        cases = self.cases.take(rows := self.test | is_pooled)
        sides = {
            when: {
                "accuracy": float((each.predicted[rows] == cases.y).mean()),
                "worst_group": worst_of(by_group(cases, each.predicted[rows])),
            }
            for when, each in (("before", old), ("after", self._returned))
        }
        return {"pooled": is_pooled, **sides}

    def _shift(self) -> dict[str, float] | None:
        """The plain model's accuracies, if test rows are clearly harder than held-out ones."""
        right = self._plain.predicted == self.cases.y
        gap, error = difference(right, ~self.test, self.test, self.cases.units)
        if self.test.sum() < FEWEST_TO_MEASURE or gap < max(_LEAST_SHIFT, _SURE * error):
            return None
        return {"held_out": float(right[~self.test].mean()), "test": float(right[self.test].mean())}

    def _harmed(self, old: Answers, rows: np.ndarray) -> list[dict[str, Any]]:
        """Slices that the returned model makes much worse."""
        cases, found = self._sliced.take(rows), []
        before, after = (each.predicted[rows] == cases.y for each in (old, self._returned))
        for each in failing_slices(cases, before & ~after, pairs=False):
            scores = {
                "before": float(before[each.members].mean()),
                "after": float(after[each.members].mean()),
            }
            if (
                each.members.sum() >= FEWEST_TO_MEASURE
                and scores["before"] - scores["after"] >= _MUCH_WORSE
            ):
                found.append(
                    {
                        "slice": cases.name(each.label, each.where),
                        "count": int(each.members.sum()),
                        **scores,
                    }
                )
        return found

    def _group_readers(self) -> list[str]:
        """The methods whose models use a group column."""
        names, owners = input_names(self.fitted.encoder), self.design.owners
        if owners is None:
            return []
        return [
            method
            for method, scorer in self.fitted.scorers.items()
            if any(
                names[place] in self.cases.attributes[0] for place in scorer.used_columns(owners)
            )
        ]

    def _reliance(self) -> dict[str, dict[str, float]]:
        found = (
            {"existing": self.theirs.answers.reliance}
            if self.theirs and self.theirs.answers.reliance
            else {}
        )
        names = input_names(self.fitted.encoder)
        for method in dict.fromkeys(["erm", self.fitted.chosen]) if names else ():
            scorer = self.fitted.scorers[method]
            found[method] = scorer_reliance(scorer, self.design, names, self.cases.table, self.seed)
        return found

    def _leaning(self, slices: list[dict[str, Any]]) -> dict[str, Any]:
        """Suspects are of the data, as a plain model learns it. They say nothing of the user's."""
        cases, state, known = self.cases.take(~self.test), self.fitted.encoder, ~self.test
        columns, suspects = [column["name"] for column in state.get("columns", ())], []
        if columns:
            suspects = examine(cases.table[columns], cases.y, self.blocks[known], self.seed)
        if state["kind"] == "table":
            return {"suspects": suspects, "mixing": [], "directions": []}
        design = self.design.take(np.flatnonzero(known))
        suspects += contents.word_suspects(state, design, cases.y, self.blocks[known], self.seed)
        suspects += contents.companions(cases, slices)
        return {
            "suspects": suspects,
            **contents.directions(self.fitted, self.design, self.test, self.seed),
        }
