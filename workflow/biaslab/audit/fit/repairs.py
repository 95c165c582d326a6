"""The methods that an audit compares. Each is a sum of fits, tuned on held-out scores alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biaslab.audit.fit.candidates import Candidates, Recipe, balanced
from biaslab.audit.fit.held_out import HeldOutRows
from biaslab.audit.model.scorer import Scorer, combine

# Trees memorise a group that is smaller.
FEWEST_ROWS_FOR_TREES = 30
_CONTRASTS = (0.15, 0.3, 0.45, 0.6)
_AVERAGED = 3
_CLOSE = 0.03


@dataclass(frozen=True)
class Blend:
    """Σ factor · fit + offset, with its smoothed worst-group accuracy on held-out rows."""

    parts: Mapping[Recipe, float]
    offset: np.ndarray
    accuracy: float


class Comparison:
    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        self._held_out = HeldOutRows(candidates.y, candidates.groups, candidates.seed)

    def controls(self) -> dict[str, Blend]:
        """ERM and class balance, each tuned as someone would who knew of no groups."""
        y = self._candidates.y
        return {
            "erm": self._control("rows", np.ones(len(y))),
            "class_balanced": self._control("classes", balanced(y)),
        }

    def repairs(self) -> dict[str, Blend]:
        families = {name: found for name, blends in self._families() if (found := list(blends))}
        best = {name: _best(blends) for name, blends in families.items()}
        close = self._close_to_the_best(b for blends in families.values() for b in blends)
        parts: dict[Recipe, float] = {}
        for blend in close:
            spread = self._held_out.spread(self._summed(blend.parts))
            for recipe, factor in blend.parts.items():
                parts[recipe] = parts.get(recipe, 0) + factor / spread
        return best | {"average": self._tuned(parts)}

    def reweighted_linear(self) -> Blend:
        return _best(self._tuned({recipe: 1}) for recipe in self._candidates.linear("groups"))

    def scorer(self, blend: Blend) -> Scorer:
        """Refitted on all rows, and scaled so that its softmax gives probabilities."""
        is_single_fit = len(blend.parts) == 1 and not blend.offset.any()
        scale = 1 if is_single_fit else self._held_out.inverse_temperature(self._scores(blend))
        parts = [(scale * f, self._candidates.final(recipe)) for recipe, f in blend.parts.items()]
        return combine(parts, scale * blend.offset)

    def held_out_predictions(self, blend: Blend) -> np.ndarray:
        scores = sum(f * self._candidates.held_out(recipe) for recipe, f in blend.parts.items())
        return np.argmax(scores + blend.offset, 1)

    def describe(self, blend: Blend) -> dict[str, Any]:
        return {
            "fits": [str(recipe) for recipe in blend.parts if blend.parts[recipe] > 0],
            "validation_merit": blend.accuracy,
            "validation_worst_group_accuracy": self._held_out.worst_group_accuracy(
                self._scores(blend)
            ),
        }

    def _control(self, balance: str, weights: np.ndarray) -> Blend:
        candidates = self._candidates

        def accuracy(recipe: Recipe) -> float:
            return float((candidates.held_out(recipe).argmax(1) == candidates.y) @ weights)

        parts = {max(candidates.linear(balance) + candidates.trees(balance), key=accuracy): 1.0}
        smoothed = self._held_out.smoothed_accuracy(self._summed(parts))
        return Blend(parts, np.zeros(candidates.classes), smoothed)

    def _families(self) -> Iterator[tuple[str, Iterable[Blend]]]:
        candidates = self._candidates
        learners: dict[str, Callable[..., list[Recipe]]] = {"linear": candidates.linear}
        if self._held_out.smallest >= FEWEST_ROWS_FOR_TREES:
            learners["trees"] = candidates.trees
        for prefix in ("reweighted", "blind") if candidates.can_hide else ("reweighted",):
            for learner, recipes in learners.items():
                found = recipes("groups", blind=prefix == "blind")
                yield f"{prefix}_{learner}", [self._tuned({recipe: 1}) for recipe in found]
        if candidates.features > self._held_out.smallest:
            yield "contrast", self._contrasts()

    def _contrasts(self) -> Iterator[Blend]:
        """A fit that has memorised its few minority rows still leans on the shortcut. The
        class-balanced fit leans on it more, so taking away a part of that one removes the rest.
        """
        for recipe in self._candidates.linear("groups"):
            pair = recipe, replace(recipe, balance="classes")
            own, other = (1 / self._held_out.spread(self._summed({each: 1})) for each in pair)
            for share in _CONTRASTS:
                yield self._tuned({pair[0]: own, pair[1]: -share * other})

    def _close_to_the_best(self, blends: Iterable[Blend]) -> list[Blend]:
        """At most one for each group-balanced fit."""
        distinct: dict[Recipe, Blend] = {}
        for blend in sorted(blends, key=lambda each: -each.accuracy):
            distinct.setdefault(next(iter(blend.parts)), blend)
        leaders = list(distinct.values())[:_AVERAGED]
        return [blend for blend in leaders if blend.accuracy > leaders[0].accuracy - _CLOSE]

    def _tuned(self, parts: Mapping[Recipe, float]) -> Blend:
        return Blend(parts, *self._held_out.best_offset(self._summed(parts)))

    def _scores(self, blend: Blend) -> np.ndarray:
        return self._summed(blend.parts) + blend.offset

    def _summed(self, parts: Mapping[Recipe, float]) -> np.ndarray:
        rows = self._held_out.rows
        return np.sum([f * self._candidates.held_out(r)[rows] for r, f in parts.items()], 0)


def choose(blends: Mapping[str, Blend]) -> str:
    """The best on validation rows. Among equals, the first, which is the simplest."""
    return max(blends, key=lambda name: round(blends[name].accuracy, 6))


def _best(blends: Iterable[Blend]) -> Blend:
    return max(blends, key=lambda blend: blend.accuracy)
