"""One value per seed, as a claim is judged on."""

import pandas as pd

from biaslab.report.scores import select


def by_seed(scores: pd.DataFrame, metric: str, method: str = "erm", **where: object) -> pd.Series:
    values = select(scores, metric=metric, method=method, **where).set_index("seed")["value"]
    assert values.index.is_unique, f"{metric} of {method} at {where} is ambiguous"
    # A seed that lacks the value leaves a gap, so that the others cannot speak for it.
    return values if values.empty else values.reindex(scores["seed"].dropna().unique())


def accuracy_by_seed(
    scores: pd.DataFrame, method: str, predictor: str, corruption: str = "none", **where: object
) -> pd.Series:
    """In percent."""
    where |= {"predictor": predictor, "corruption": corruption}
    return 100 * by_seed(scores, "accuracy", method, **where)


def diversity_ratio(scores: pd.DataFrame) -> pd.Series:
    """The mistake diversity of OrthoP's second member, over that of an independent one."""
    ours, control = (
        by_seed(scores, "mistake_diversity", method, predictor="member_1")
        for method in ("orthop", "independent")
    )
    return ours.div(control).loc[ours.index.intersection(control.index)]
