"""From the rows outside the test set to one scorer for each method, and the choice among them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biaslab._streams import stream
from biaslab.audit.fit.candidates import Candidates
from biaslab.audit.fit.repairs import Blend, Comparison, choose
from biaslab.audit.model.encoders import State, encode, fit_encoder
from biaslab.audit.model.scorer import Scorer
from biaslab.data.splitting.draws import deal_folds

# The score of a class that no training row has.
_NEVER = -1e4
_MANY_ROWS = 10_000


@dataclass(frozen=True)
class Fitted:
    """`held_out` has ERM's prediction for each row, from the fit that left its fold out."""

    encoder: State
    scorers: dict[str, Scorer]
    descriptions: dict[str, dict[str, Any]]
    chosen: str
    held_out: np.ndarray
    folds: int


def fit_methods(
    inputs: Any,
    y: np.ndarray,
    attribute: np.ndarray | None,
    units: np.ndarray,
    *,
    classes: int,
    blocks: np.ndarray | None = None,
    group_columns: Collection[str] = (),
    seed: int = 0,
) -> Fitted:
    """Without an `attribute`, the choice is class balance, and XRM is fitted beside it.

    No fold divides a block, which by default is a unit of related rows.
    """
    encoder = fit_encoder(inputs, units)
    design = encode(encoder, inputs)
    present, y = np.unique(y, return_inverse=True)
    groups = y if attribute is None else y * (attribute.max() + 1) + attribute
    count, rng = 3 if len(y) > _MANY_ROWS else 5, stream(seed, "folds")
    folds = deal_folds(groups, units if blocks is None else blocks, count, rng)
    names = [column["name"] for column in encoder.get("columns", ())]
    hidden = [index for index, name in enumerate(names) if name in group_columns]
    comparison = Comparison(Candidates(design, y, groups, folds, hidden=hidden, seed=seed))
    blends = comparison.controls() | ({} if attribute is None else comparison.repairs())
    methods: dict[str, tuple[Comparison, Blend]] = {n: (comparison, b) for n, b in blends.items()}
    if attribute is None:
        from biaslab.audit.fit.guessed_groups import guess_groups  # torch is slow to import.

        guessed = Comparison(Candidates(design, y, guess_groups(design, y, seed), folds, seed=seed))
        methods["xrm"] = guessed, guessed.reweighted_linear()
    return Fitted(
        encoder,
        {n: _for_all_classes(c.scorer(b), present, classes) for n, (c, b) in methods.items()},
        {name: own.describe(blend) for name, (own, blend) in methods.items()},
        "class_balanced" if attribute is None else choose(blends),
        present[comparison.held_out_predictions(blends["erm"])],
        len(np.unique(folds)),
    )


def _for_all_classes(scorer: Scorer, present: np.ndarray, classes: int) -> Scorer:
    spread = np.eye(classes, dtype=np.float32)[present]
    wide = scorer.onto(spread)
    return replace(wide, bias=wide.bias + _NEVER * (1 - spread.sum(0)))
