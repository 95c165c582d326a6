import html
import json
import math
import re
from types import SimpleNamespace

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy.stats import ttest_1samp

from biaslab.pipeline.task import Task
from biaslab.report.claims import Rule, judge, save_claims
from biaslab.report.scores import select, write_csv
from biaslab.report.tables import mean_and_spread, save_table
from biaslab.studies.shared.sweeps.frames import ratio
from biaslab.studies.shared.sweeps.verdicts import judge_runs
from biaslab.studies.simplicity.per_seed import by_seed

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


@pytest.mark.parametrize(
    ("rule", "values", "reason"),
    [
        (Rule("x", below=1), VALUES, "interval from 1.02 to 2.98, and would have to be under 1."),
        (Rule("x", above=3), VALUES, "The mean is 2, .* and would have to exceed 3."),
        (Rule("x", below=2.9), VALUES, "which includes 2.9. The rule is met on 4 of 5 seeds."),
        (Rule("x", above=1.9, below=2.1), VALUES, "includes 1.9 and 2.1. .* on 1 of 5 seeds."),
        (Rule("x", below=1), [1.00002] * 2, "It is 1.00002, and would have to be under 1."),
        (Rule("x", below=9), [1, 1, math.nan], "undefined for 1 of 3 seeds"),
    ],
)
def test_a_reason_gives_the_numbers_that_decided(rule, values, reason):
    assert re.search(reason, judge("c", "s", rule, values).reason)


@pytest.mark.parametrize(
    ("below", "accuracies", "verdict"),
    [
        (3, [90, 91, 92], "holds"),
        (3, [49, 50, 51], "inconclusive"),
        (3, [60, 75, 90], "inconclusive"),
        (3, [], "inconclusive"),
        (1, [49, 50, 51], "fails"),
    ],
)
def test_a_claim_holds_only_with_its_premises(below, accuracies, verdict):
    learnt = (Rule("accuracy", above=70), accuracies)
    result = judge("c", "s", Rule("x", below=below), VALUES, premises=[learnt])
    assert (result.verdict, result.value, result.premises) == (verdict, 2, ("accuracy > 70",))
    assert ("premise: accuracy > 70" in result.reason) == (verdict == "inconclusive")


def test_a_claim_is_ours_and_has_no_evidence_unless_it_says_so(tmp_path):
    rule = Rule("x", below=5)
    theirs = judge("b", "s", rule, VALUES, origin="paper", evidence=["errors"])
    save_claims(SimpleNamespace(folder=tmp_path, notes={}), [judge("a", "s", rule, VALUES), theirs])
    assert list(pd.read_csv(tmp_path / "claims.csv")["origin"]) == ["ours", "paper"]
    saved = json.loads((tmp_path / "claims.json").read_text())
    assert [claim["evidence"] for claim in saved] == [[], ["errors"]]
    with pytest.raises(ValueError, match="origin must be one of"):
        judge("c", "s", rule, VALUES, origin="theirs")


def test_a_cell_says_when_seeds_are_missing():
    assert mean_and_spread(pd.Series([1, 2, 3])) == "2.0 ± 1.0"
    assert mean_and_spread(pd.Series([1, 3, math.nan])) == "2.0 ± 1.4 (2 of 3)"
    assert mean_and_spread(pd.Series([math.nan])) == "–"


def test_text_stays_text_in_tables(tmp_path):
    task = Task(tmp_path, {"name": "t"}, {}, {})
    save_table(task, pd.DataFrame({"A": ["a_b|50% & <i>"], "P⊥": ["1 ± 2"]}), 1, "Caption.")
    assert r"| a_b\|50% & \<i> | 1 ± 2 |" in (tmp_path / "t.md").read_text()
    assert r"a\_b\textbar{}50\% \& $<$i$>$ & 1 $\pm$ 2 \\" in (tmp_path / "t.tex").read_text()


def test_latex_gets_commands_for_greek_letters_and_signs(tmp_path):
    save_table(Task(tmp_path, {"name": "t"}, {}, {}), pd.DataFrame({"Δρ": ["≥5"]}), 1, "")
    text = (tmp_path / "t.tex").read_text()
    assert r"$\Delta$$\rho$" in text and r"$\geq$5" in text


def test_a_name_in_a_studys_csv_is_no_formula(tmp_path):
    frame = pd.DataFrame({"held_out": ["=1+1", "@x", "-1", "west"], "value": -0.5})
    write_csv(frame, Task(tmp_path, {}, {}, {}), "metrics")
    lines = (tmp_path / "metrics.csv").read_text().splitlines()
    assert lines[1:] == ["'=1+1,-0.5", "'@x,-0.5", "-1,-0.5", "west,-0.5"]


MARKUP = [
    "![x](url)",
    "__x__",
    "_x_",
    "[x](y)",
    "[x]: y",
    "[![x](y)](z)",
    "~~x~~",
    "**x**",
    "`x`",
    "&amp;",
    "<b>",
    "# x",
    "a\\|b",
]


@pytest.mark.parametrize("text", [*MARKUP, "a\n\n# b"])
def test_markdown_shows_a_name_as_it_is_written(tmp_path, text):
    save_table(Task(tmp_path, {"name": "t"}, {}, {}), pd.DataFrame({text: [text]}), 1, text)
    parser = MarkdownIt().enable(["table", "strikethrough"])
    page = parser.render((tmp_path / "t.md").read_text())
    shown = html.escape(" ".join(text.split()))
    assert all(f">{shown}</{tag}>" in page for tag in ("th", "td", "p")), page
    assert len((tmp_path / "t.tex").read_text().splitlines()) == 8


def test_github_makes_no_link_or_formula_of_a_name(tmp_path):
    table = pd.DataFrame({"A": ["https://a.example www.b.example c@d.example $x$"]})
    save_table(Task(tmp_path, {"name": "t"}, {}, {}), table, 1, "")
    assert (
        r"https\://a.example www\.b.example c\@d.example \$x\$" in (tmp_path / "t.md").read_text()
    )


RUNS = pd.DataFrame({"method": "a", "seed": [0, 1], "outcome": "completed", "error": 0.1})
SCORES = pd.DataFrame({"method": "erm", "seed": [0, 1], "metric": "gap", "value": 0.1})


@pytest.mark.parametrize("runs", [RUNS, RUNS.assign(outcome="diverged"), RUNS[:0]])
def test_a_sweeps_claim_that_names_a_metric_wrongly_is_an_error(runs):
    with pytest.raises(ValueError, match=r"no metric 'eror'.*There are: error"):
        judge_runs("c", "s", Rule("x", below=1), runs, "eror")


def test_a_wrong_name_is_an_error_in_a_statistic_and_in_a_selection():
    with pytest.raises(KeyError, match="eror"):
        judge_runs("c", "s", Rule("x", below=1), RUNS, lambda rows: rows["eror"].max())
    with pytest.raises(ValueError, match=r"no metric 'gpa'.*There are: gap"):
        select(SCORES, metric=["gap", "gpa"])
    with pytest.raises(ValueError, match="no column 'sead'"):
        select(SCORES, sead=0)
    with pytest.raises(ValueError, match="no metric 'efective_rank'"):
        by_seed(SCORES, "efective_rank")


def test_what_a_config_leaves_out_is_inconclusive():
    assert select(SCORES, metric="rank", may_lack=["rank"]).empty
    assert by_seed(SCORES, "effective_rank", finder="planted").empty
    found = judge_runs("c", "s", Rule("x", below=1), RUNS, ratio("error", "a", "absent"))
    assert (found.verdict, found.reason) == ("inconclusive", "This config does not measure it.")
