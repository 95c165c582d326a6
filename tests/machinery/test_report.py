import math

import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from biaslab.pipeline.task import Task
from biaslab.report.claims import Rule, judge
from biaslab.report.tables import mean_and_spread, save_table

VALUES = [1.0, 2.0, 3.0, 2.5, 1.5]


def test_the_interval_is_students():
    result = judge("c", "s", Rule("x", below=5), VALUES)
    assert (result.low, result.high) == pytest.approx(ttest_1samp(VALUES, 0).confidence_interval())
    assert (result.value, result.rule) == (2, "x < 5")


@pytest.mark.parametrize(
    ("rule", "values", "verdict"),
    [
        (Rule("x", below=3), VALUES, "holds"),
        (Rule("x", below=2.9), VALUES, "inconclusive"),
        (Rule("x", below=1), VALUES, "fails"),
        (Rule("x", above=3), VALUES, "fails"),
        (Rule("x", above=1, below=3), VALUES, "holds"),
        (Rule("x", above=1.9, below=2.1), VALUES, "inconclusive"),
        (Rule("x", below=1), [1, 1], "fails"),
        (Rule("x", below=9), [1], "inconclusive"),
        (Rule("x", below=9), [], "inconclusive"),
        (Rule("x", below=9), [1, 1, math.nan], "inconclusive"),
    ],
)
def test_verdicts(rule, values, verdict):
    result = judge("c", "s", rule, values)
    assert result.verdict == verdict
    assert bool(result.reason) == (verdict != "holds")


def test_a_cell_says_when_seeds_are_missing():
    assert mean_and_spread(pd.Series([1, 2, 3])) == "2.0 ± 1.0"
    assert mean_and_spread(pd.Series([1, 3, math.nan])) == "2.0 ± 1.4 (2 of 3)"
    assert mean_and_spread(pd.Series([math.nan])) == "–"


def test_text_stays_text_in_tables(tmp_path):
    task = Task(tmp_path, {"name": "t"}, {}, {})
    save_table(task, pd.DataFrame({"A": ["a_b|50% & <i>"], "P⊥": ["1 ± 2"]}), 1, "Caption.")
    assert r"| a_b\|50% & \<i> | 1 ± 2 |" in (tmp_path / "t.md").read_text()
    assert r"a\_b\textbar{}50\% \& $<$i$>$ & 1 $\pm$ 2 \\" in (tmp_path / "t.tex").read_text()
