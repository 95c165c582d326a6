"""Cross-validate single fits, and refit the chosen ones on all rows."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from biaslab.audit.fit.held_out import FEWEST_ROWS
from biaslab.audit.fit.learners import fit_linear, fit_trees
from biaslab.audit.model.encoders import Design
from biaslab.audit.model.scorer import Scorer

# The inverse penalty C, times the rows' mean squared length.
_STRENGTHS = (0.03, 0.3, 3.0, 30.0, 300.0)
_AMPLE_ROWS_PER_FEATURE = 100
_ROWS_FOR_LARGE_TREES = 5000
_MOST_CLASSES_FOR_TREES = 20
_MOST_TREE_WORK = 2000  # columns × trees per round


@dataclass(frozen=True)
class Recipe:
    """`balance` is rows, classes or groups. `size` is a strength, or the trees' leaves.

    A `blind` fit does not see the group columns.
    """

    balance: str
    learner: str
    size: float
    blind: bool = False

    def __str__(self) -> str:
        model = (
            f"boosted trees of {self.size:g} leaves"
            if self.learner == "trees"
            else f"logistic regression of strength {self.size:g}"
        )
        return model + (", without the group columns" if self.blind else "")


class Candidates:
    """Fits on the rows outside the test set. `hidden` has the places of the group columns."""

    def __init__(
        self,
        design: Design,
        y: np.ndarray,
        groups: np.ndarray,
        folds: np.ndarray,
        *,
        hidden: Collection[int] = (),
        seed: int = 0,
    ) -> None:
        self.y, self.groups, self.seed = y, groups, seed
        self.classes, self.features = int(y.max()) + 1, design.linear.shape[1]
        self._design, self._folds, self._hidden = design, folds, hidden
        self._mean_square = design.mean_square()
        self._held_out: dict[Recipe, np.ndarray] = {}
        self._final: dict[Recipe, Scorer] = {}

    @property
    def can_hide(self) -> bool:
        return self._design.binned is not None and (
            0 < len(self._hidden) < self._design.binned.shape[1]
        )

    def linear(self, balance: str, *, blind: bool = False) -> list[Recipe]:
        is_ample = len(self.y) > max(_AMPLE_ROWS_PER_FEATURE * self.features, _ROWS_FOR_LARGE_TREES)
        # A repair wants a strong penalty, and plain accuracy a weak one.
        strengths = _STRENGTHS[:-1] if balance == "groups" else _STRENGTHS[1:]
        return [Recipe(balance, "linear", s, blind) for s in ((3.0,) if is_ample else strengths)]

    def trees(self, balance: str, *, blind: bool = False) -> list[Recipe]:
        if self._design.binned is None or self.classes > _MOST_CLASSES_FOR_TREES:
            return []
        rows, columns = self._design.binned.shape
        if columns * (1 if self.classes == 2 else self.classes) > _MOST_TREE_WORK:
            return []
        sizes = [4, 31] if rows > _ROWS_FOR_LARGE_TREES else [4, 8]
        # Large trees can memorise a small group, which is no risk for the controls.
        sizes = sizes[1:] if rows > _ROWS_FOR_LARGE_TREES and balance != "groups" else sizes
        return [Recipe(balance, "trees", leaves, blind) for leaves in sizes]

    def held_out(self, recipe: Recipe) -> np.ndarray:
        """Each row's scores from the fit that left its fold out."""
        if recipe not in self._held_out:
            scores = np.zeros((len(self.y), self.classes), np.float32)
            for fold in np.unique(self._folds):
                held = self._folds == fold
                scorer = self._fit(recipe, np.flatnonzero(~held))
                scores[held] = scorer(self._design.take(np.flatnonzero(held)))
            self._held_out[recipe] = scores
        return self._held_out[recipe]

    def final(self, recipe: Recipe) -> Scorer:
        if recipe not in self._final:
            self._final[recipe] = self._fit(recipe, np.arange(len(self.y)))
        return self._final[recipe]

    def _fit(self, recipe: Recipe, rows: np.ndarray) -> Scorer:
        design, y = self._design.take(rows), self.y[rows]
        if (y == y[0]).all():  # The fold that was left out has all rows of the other class.
            weight = np.zeros((self.features, self.classes), np.float32)
            return Scorer(weight, np.eye(self.classes)[y[0]])
        sets = {"rows": np.zeros_like(y), "classes": y, "groups": self.groups[rows]}
        weights, hidden = balanced(sets[recipe.balance]), self._hidden if recipe.blind else ()
        if recipe.learner == "trees":
            leaves = int(recipe.size)
            return fit_trees(
                design, y, weights, self.classes, leaves=leaves, seed=self.seed, hidden=hidden
            )
        penalty = recipe.size / self._mean_square
        return fit_linear(design, y, weights, self.classes, inverse_penalty=penalty, hidden=hidden)


def balanced(sets: np.ndarray) -> np.ndarray:
    """Weights of mean 1 under which every set counts the same, except those of a few rows."""
    weights = 1 / np.maximum(np.bincount(sets), FEWEST_ROWS)[sets]
    return weights / weights.mean()
