"""A claim is a sentence, a statistic over seeds, and a rule. Its verdict is computed."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from biaslab._spreadsheets import write_safe_csv
from biaslab.pipeline.task import Task

_COLUMNS = ["claim", "statement", "value", "low", "high", "rule", "verdict", "origin"]

Origin = Literal["paper", "control", "ours"]


@dataclass(frozen=True)
class Rule:
    """A claim holds if its `statistic`, named in words, is strictly between `above` and `below`."""

    statistic: str
    above: float = -math.inf
    below: float = math.inf

    def __str__(self) -> str:
        if math.isinf(self.below):
            return f"{self.statistic} > {self.above:g}"
        if math.isinf(self.above):
            return f"{self.statistic} < {self.below:g}"
        return f"{self.statistic} between {self.above:g} and {self.below:g}"


# A further rule, and its value for each seed.
Premise = tuple[Rule, ArrayLike]


@dataclass(frozen=True)
class Judgement:
    claim: str
    statement: str
    value: float | None
    low: float | None
    high: float | None
    rule: str
    verdict: str
    reason: str
    origin: Origin = "ours"
    evidence: tuple[str, ...] = ()
    premises: tuple[str, ...] = ()


class _Finding(NamedTuple):
    verdict: str
    reason: str
    value: float | None = None
    low: float | None = None
    high: float | None = None


def judge(
    claim: str,
    statement: str,
    rule: Rule,
    values: ArrayLike,
    *,
    exact: bool = False,
    origin: Origin = "ours",
    evidence: Sequence[str] = (),
    premises: Sequence[Premise] = (),
) -> Judgement:
    """Test `rule` on the 95% Student interval of the mean of `values`, which has one per seed.

    `claim` is a short name and `statement` its sentence. An `exact` value needs no interval.

    origin: "paper" if a paper makes the claim, "control" if it checks the experiment, or "ours".
    evidence: the names of the study's figures and tables that show it.
    premises: further rules, each with its values, such as that the model has learnt its task.
        A claim that meets its own rule is inconclusive unless they are met too.

    >>> judge("fits", "The error is small.", Rule("error", below=1), [0.4, 0.5, 0.6]).verdict
    'holds'
    """
    if origin not in get_args(Origin):
        raise ValueError(f"{claim}: origin must be one of {get_args(Origin)}, not {origin!r}.")
    verdict, reason, value, low, high = _test(rule, values, exact)
    for premise, own in premises:
        if verdict == "holds" and (found := _test(premise, own, exact)).verdict != "holds":
            verdict = "inconclusive"
            reason = f"Its rule is met, but not its premise: {premise}. {found.reason}"
    names = (evidence,) if isinstance(evidence, str) else tuple(evidence)
    needed = tuple(str(premise) for premise, _ in premises)
    return Judgement(
        claim, statement, value, low, high, str(rule), verdict, reason, origin, names, needed
    )


def _test(rule: Rule, values: ArrayLike, exact: bool) -> _Finding:
    samples = np.asarray(values, dtype=float)
    count, undefined = samples.size, (~np.isfinite(samples)).sum()
    if count == 0:
        return _Finding("inconclusive", "This config does not measure it.")
    if undefined:
        where = "" if exact else f" for {undefined} of {count} seeds"
        return _Finding(
            "inconclusive", f"It is undefined{where}. metrics.csv has what was measured."
        )
    mean = float(samples.mean())
    if count == 1 and not exact:
        return _Finding("inconclusive", "One seed gives no interval.", mean)
    half = 0 if exact else float(stdtrit(count - 1, 0.975) * samples.std(ddof=1) / count**0.5)
    low, high = mean - half, mean + half
    if rule.above < low and high < rule.below:
        return _Finding("holds", "", mean, low, high)

    shown = [_apart_from(number, rule) for number in (mean, low, high)]
    found = f"The mean is {shown[0]}, with a 95% interval from {shown[1]} to {shown[2]}"
    found = f"It is {shown[0]}" if shown[1] == shown[2] else found
    if high <= rule.above or low >= rule.below:
        needed = f"exceed {rule.above:g}" if high <= rule.above else f"be under {rule.below:g}"
        return _Finding("fails", f"{found}, and would have to {needed}.", mean, low, high)
    crossed = " and ".join(f"{end:g}" for end in (rule.above, rule.below) if low <= end <= high)
    met = ((rule.above < samples) & (samples < rule.below)).sum()
    reason = f"{found}, which includes {crossed}. The rule is met on {met} of {count} seeds."
    return _Finding("inconclusive", reason, mean, low, high)


def _apart_from(number: float, rule: Rule) -> str:
    """Three digits, or as many as keep it on its own side of the rule's thresholds."""

    def sides(value: float) -> list[bool]:
        return [is_so for end in (rule.above, rule.below) for is_so in (value < end, value > end)]

    texts = (f"{number:.{digits}g}" for digits in range(3, 18))
    return next(text for text in texts if sides(float(text)) == sides(number))


def save_claims(task: Task, judgements: Sequence[Judgement]) -> None:
    """Write `judgements`, as `judge` gives them, to the `task`'s claims.csv and claims.json."""
    rows = [asdict(judgement) for judgement in judgements]
    (task.folder / "claims.json").write_text(json.dumps(rows, indent=1))
    write_safe_csv(pd.DataFrame(rows, columns=_COLUMNS), task.folder / "claims.csv")
    task.notes["caption"] = "Each claim's mean over seeds, its 95% interval, rule and verdict."
