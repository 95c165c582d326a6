"""What only texts, images and embeddings have: clusters, telling words, and directions."""

from typing import Any

import numpy as np
import pandas as pd

from biaslab._streams import stream
from biaslab.audit.diagnose.artefacts import association
from biaslab.audit.diagnose.cases import Cases
from biaslab.audit.diagnose.suspects import examine
from biaslab.audit.fit.axes import principal_axes
from biaslab.audit.fit.fitting import Fitted
from biaslab.audit.model.encoders import Design, State, input_names

_MOST_ROWS = 20_000
_WORDS_EXAMINED = 30
_CLUSTERS = 8
_STRONG_ASSOCIATION = 0.5


def clusters(design: Design, test: np.ndarray, table: pd.DataFrame, seed: int) -> pd.Series:
    from sklearn.cluster import KMeans

    rng = stream(seed, "clusters")
    points = np.asarray(design.linear @ principal_axes(design.linear, 10, rng))
    sample = np.unique(points[_sample(~test, seed)], axis=0)
    model = KMeans(min(_CLUSTERS, len(sample)), n_init=3, random_state=rng.integers(2**32))
    name = "cluster of similar inputs"
    while name in table:
        name += "*"
    return pd.Series(model.fit(sample).predict(points) + 1.0, name=name)


def word_suspects(
    state: State, design: Design, y: np.ndarray, blocks: np.ndarray, seed: int
) -> list[dict[str, str]]:
    """Their `column` is empty where there is only one text."""
    from sklearn.feature_selection import chi2

    suspects = []
    for column, part in state.get("contents", {"": state}).items():
        if part["kind"] != "words":
            continue
        own = design.owners == input_names(state).index(column) if column else slice(None)
        present = design.linear[:, own] > 0
        top = np.argsort(-np.nan_to_num(chi2(present, y)[0]), kind="stable")[:_WORDS_EXAMINED]
        words = [part["words"][place] for place in top]
        table = pd.DataFrame(present[:, top].toarray().astype(float), None, words)
        for found in examine(table, y, blocks, seed):
            reason = f"has the word “{found['column']}”, which {found['reason']}"
            suspects.append({"column": column, "kind": "word", "reason": reason})
    return suspects


def companions(cases: Cases, slices: list[dict[str, Any]]) -> list[dict[str, str]]:
    """Columns that are no input, but that go with the label and with the model's mistakes."""
    suspects: dict[str, dict[str, str]] = {}
    for found in sorted(slices, key=lambda each: each["accuracy"]):
        for column in (name for name in found["where"] if name in cases.outside):
            values = cases.table[column]
            if values.dtype.kind == "f" and values.nunique() > 10:
                values = pd.qcut(values, 4, labels=False, duplicates="drop")
            strength, chance = association(values.to_numpy(), cases.y)
            if strength >= _STRONG_ASSOCIATION and chance < 0.01 and found["label"] is not None:
                reason = (
                    f"is no input, but goes with the label (Cramér's V {strength:.2f}), and where "
                    f"the two disagree a plain model gets as few as {found['accuracy']:.0%} right"
                )
                suspects.setdefault(
                    column, {"column": column, "kind": "companion", "reason": reason}
                )
    return list(suspects.values())


def directions(fitted: Fitted, design: Design, test: np.ndarray, seed: int) -> dict[str, list]:
    """Not for mixed inputs, whose models may have trees."""
    if fitted.encoder["kind"] == "mixed":
        return {"mixing": [], "directions": []}
    from biaslab.audit.diagnose.directions import Space  # torch is slow to import.

    rows = np.r_[_sample(~test, seed), _sample(test, seed)]
    scorers = {name: fitted.scorers[name] for name in ("erm", fitted.chosen)}
    space = Space(design.linear[rows], test[rows], scorers, seed)
    found = space.ends("erm", fitted.encoder.get("words"))
    for end in (end for direction in found for end in direction["ends"]):
        end["rows"], end["favours"] = rows[end["rows"]].tolist(), fitted.classes[end["favours"]]
    return {
        "mixing": [entry for name in scorers for entry in space.mixing(name)],
        "directions": found,
    }


def _sample(rows: np.ndarray, seed: int) -> np.ndarray:
    return np.sort(stream(seed, "sample").permutation(np.flatnonzero(rows))[:_MOST_ROWS])
