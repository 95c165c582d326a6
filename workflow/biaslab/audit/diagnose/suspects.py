"""Name the columns that a model leans on so heavily that a person should look at them."""

import numpy as np
import pandas as pd

from biaslab._streams import stream
from biaslab.audit.diagnose.artefacts import artefacts
from biaslab.audit.diagnose.probe import Importance, Probe
from biaslab.audit.model.encoders import encode, fit_encoder
from biaslab.data.splitting.draws import stratified_sample

_MOST_ROWS = 6000
_MOST_COLUMNS = 60
_MOST_CLASSES = 10
# A dominant column: of a model with this AUC, it carries this share of the skill above chance, and
# this many times what any other does.
_LEAST_AUC, _LEAST_SHARE, _LEAST_LEAD = 0.6, 0.25, 3
# Columns that may mask each other: each alone has this AUC, and this share of the whole skill.
_AUC_ALONE, _SHARE_ALONE, _MOST_MASKED = 0.85, 0.8, 4


def examine(
    table: pd.DataFrame, y: np.ndarray, units: np.ndarray, seed: int
) -> list[dict[str, str]]:
    """Each suspect has a `column`, a `kind`, and a `reason` that follows the column's name."""
    common = np.argsort(-np.bincount(y), kind="stable")[:_MOST_CLASSES]
    rows = np.flatnonzero(np.isin(y, common))
    rows = rows[stratified_sample(y[rows], None, _MOST_ROWS, stream(seed, "suspects"))]
    table, y, names = table.iloc[rows], np.unique(y[rows], return_inverse=True)[1], table.columns
    probe = Probe(encode(fit_encoder(table), table), y, units[rows], seed)
    alone = {column: probe.alone(column) for column in range(len(names))}
    columns = sorted(sorted(alone, key=lambda column: -alone[column])[:_MOST_COLUMNS])
    whole = probe.importance(columns)
    suspects = []
    masked = _masked(probe, whole, alone, len(y))
    for column, others in masked.items():
        reason = (
            f"alone predicts nearly as well as all columns do (AUC {alone[column]:.2f} against "
            f"{whole.auc:.2f}), and can stand in for {_quoted([names[c] for c in others])}"
        )
        suspects.append({"column": names[column], "kind": "masked", "reason": reason})
    if (first := _dominant(whole, len(y))) is not None and first not in masked:
        reason = (
            f"carries the skill: shuffling it takes the AUC from {whole.auc:.2f} to "
            f"{whole.auc - whole.lost[first]:.2f}, at least {_LEAST_LEAD} times the effect of "
            "any other"
        )
        suspects.insert(0, {"column": names[first], "kind": "dominant", "reason": reason})
    named = {suspect["column"] for suspect in suspects}
    return suspects + [found for found in artefacts(table, y) if found["column"] not in named]


def _dominant(importance: Importance, rows: int) -> int | None:
    """A table's only column dominates nothing. Few rows need wider leads, to rule out chance."""
    if len(importance.lost) < 2 or importance.auc < max(_LEAST_AUC, 0.5 + 2.5 / rows**0.5):
        return None
    first, second = sorted(importance.lost, key=lambda column: -importance.lost[column])[:2]
    runner_up = importance.lost[second] + 0.3 / rows**0.5
    least = max(_LEAST_SHARE * (importance.auc - 0.5), _LEAST_LEAD * runner_up)
    return first if importance.lost[first] >= least else None


def _masked(
    probe: Probe, whole: Importance, alone: dict[int, float], rows: int
) -> dict[int, list[int]]:
    """Columns that each dominate once the others are gone, with those others.

    Two true causes do that too, but they add up, so neither is nearly enough alone.
    """
    least = max(_AUC_ALONE, 0.5 + _SHARE_ALONE * (whole.auc - 0.5))
    strong = sorted((c for c in whole.lost if alone[c] >= least), key=lambda c: -alone[c])
    if not 2 <= len(strong) <= _MOST_MASKED:
        return {}
    rest = [column for column in whole.lost if column not in strong]
    return {
        column: [other for other in strong if other != column]
        for column in strong
        if _dominant(probe.importance([column, *rest]), rows) == column
    }


def _quoted(names: list[str]) -> str:
    return " and ".join(f"“{name}”" for name in names)
