"""Choose among stored candidates, after training, by a named rule."""

from typing import Any

import numpy as np

from biaslab._numeric import require_choice

__all__ = ["select_candidate"]

_RULES = ("last", "in_distribution", "shifted", "oracle")


def select_candidate(
    rule: str, *, validation: Any = None, shifted: Any = None, test: Any = None
) -> int:
    """The index of the candidate that a `rule` picks. The others have a score per candidate.

    last: the final candidate, whatever the scores.
    in_distribution: the best on `validation`.
    shifted: the best on `shifted` validation rows, which must be labelled.
    oracle: the best on `test`. That is an upper bound, and must be labelled as one.

    Ties go to the earliest, and a NaN never wins.
    """
    require_choice("rule", rule, _RULES)
    given = {"validation": validation, "shifted": shifted, "test": test}
    if rule == "last":
        name = next((name for name, scores in given.items() if scores is not None), "validation")
    else:
        name = {"in_distribution": "validation", "shifted": "shifted", "oracle": "test"}[rule]
    if given[name] is None or not len(given[name]):
        raise ValueError(f"The rule {rule} needs {name}, with one score per candidate.")
    scores = np.asarray(given[name], float)
    if rule == "last":
        return len(scores) - 1
    if np.isnan(scores).all():
        raise ValueError(f"Every score in {name} is NaN, so the rule {rule} cannot choose.")
    return int(np.nanargmax(scores))
