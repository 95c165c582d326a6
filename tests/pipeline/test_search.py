import math
from collections import Counter
from types import SimpleNamespace

import pandas as pd
import pytest
from scipy import stats

from biaslab._errors import UserError
from biaslab.pipeline.config.loading import load_config
from biaslab.pipeline.config.search import Search
from biaslab.pipeline.plan.search import plan_studies
from biaslab.pipeline.plan.search_table import write_search
from biaslab.pipeline.task import Input, Task
from biaslab.studies.registry import load_studies

STUDIES = load_studies()
RATE, STEPS = "simplicity.ifm.learning_rate", "simplicity.ifm.steps"


def planned(search, study="simplicity", experiments=("ifm", "ntk"), warn=print):
    overlay = {"seeds": [0], study: {"experiments": list(experiments)}}
    overlay["search"] = {"mine": search}
    config = load_config(overlay, {name: each.settings for name, each in STUDIES.items()})
    return plan_studies(config, {study: STUDIES[study]}, warn)[study]


def drawn(law, draws=1000, **more):
    return [point["a.b"] for point in Search(settings={"a.b": law}, draws=draws, **more).points()]


def test_draws_follow_their_distributions():
    assert stats.kstest(drawn({"uniform": [-1, 3]}), stats.uniform(-1, 4).cdf).pvalue > 0.001
    rates = drawn({"log_uniform": ["1e-5", 10]})
    assert stats.kstest(rates, stats.loguniform(1e-5, 10).cdf).pvalue > 0.001
    for law, values in (({"integer": [2, 4]}, {2, 3, 4}), ({"choice": ["a", "b"]}, {"a", "b"})):
        counts = Counter(drawn(law))
        assert set(counts) == values
        assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_more_draws_and_settings_keep_earlier_values_and_another_seed_does_not():
    law = {"uniform": [0, 1]}
    assert drawn(law, 9)[:3] == drawn(law, 3) != drawn(law, 3, seed=1)
    points = list(Search(settings={"a": {"c": law, "b": law, "d": [7, 8]}}, draws=3).points())
    assert [point["a.d"] for point in points] == [7, 8] * 3
    assert [point["a.b"] for point in points[::2]] == drawn(law, 3)
    assert [point["a.c"] for point in points[::2]] != drawn(law, 3)


def test_a_point_adds_only_the_runs_that_it_changes_in_jobs_of_its_own():
    base, plan = planned(None), planned({"settings": {"simplicity.ifm.members": ["2", "3"]}})
    assert [run.folder for run in plan.outputs] == [run.folder for run in base.outputs]
    assert [point.values for point in plan.points] == [
        {"simplicity.ifm.members": n} for n in (2, 3)
    ]
    old = {run.folder for run in base.runs}
    new = [run for run in plan.runs if run.folder not in old]
    assert {run.trial.method for run in new if run.trial} == {"independent", "orthop"}
    assert {run.job for run in new} == {"synthetic.mine.2", "search"}
    assert [place for run in new for place in run.exports.values()] == ["simplicity/search.csv"]


def test_a_list_is_searched_with_a_list_of_lists():
    search = {"settings": {"momentum.escape.scales": [[1e-8, 1e-9], [1e-7, 1e-6]]}}
    first, second = planned(search, "momentum", ["escape"]).points
    assert second.values == {"momentum.escape.scales": [1e-7, 1e-6]}
    assert not {run.key for run in first.runs} & {run.key for run in second.runs}


def test_a_search_that_changes_nothing_is_left_out_with_a_warning():
    warnings = []
    assert not planned(
        {"settings": {RATE: [1, 2]}}, experiments=["ntk"], warn=warnings.append
    ).points
    assert "search.mine is left out" in warnings[0]


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"settings": {STEPS: [5, 0]}}, r"(?s)Point 2 of search.mine.*steps cannot be 0"),
        ({"settings": {"simplicity.ifm.stpes": [5]}}, r"mean simplicity.ifm.steps\?"),
        ({"settings": {"ifm.steps": [5]}}, "ifm.steps is not a study's setting"),
        ({"settings": {STEPS: [5], "sensing.steps": [5]}}, "same study"),
        ({"settings": {STEPS: 5}}, "5 is nothing to search"),
        ({"settings": {STEPS: [5]}, "draws": 3}, "no setting has a distribution"),
        ({"settings": {RATE: {"uniform": [1, 2]}}}, "search.mine.draws: say how many"),
        ({"settings": {RATE: {"loguniform": [1, 2]}}}, r"mean log_uniform\?"),
        ({"settings": {RATE: {"normal": [1, 2]}}}, "normal is not a distribution"),
        ({"settings": {RATE: {"log_uniform": [0, 1]}}}, "two rising numbers above 0"),
        ({"settings": {STEPS: {"integer": [1, 2.5]}}}, "two rising whole numbers"),
        ({"settings": {RATE: {"uniform": [1, 2]}}, "draws": 1001}, "1,001 points"),
        ({"settings": [RATE]}, "search.mine.settings cannot be"),
        ({"settings": {STEPS: [5]}, "best": {"metric": "accuracy"}}, "validation rows only"),
        ({"settings": {STEPS: [5]}, "best": {"metric": "eval_score"}}, "validation rows only"),
        (
            {"settings": {STEPS: [5]}, "best": {"metric": "test_f1", "where": {"split": "val"}}},
            "validation rows only",
        ),
        ({"settings": {STEPS: [5]}, "best": {"metrik": "val"}}, r"mean search.mine.best.metric\?"),
    ],
)
def test_a_bad_search_is_refused_with_its_cause(search, message):
    with pytest.raises(UserError, match=message):
        planned(search)


# method: for each point, each seed's validation score. The test scores are their negatives.
SCORES = {
    "mean_wins": [[9, 0], [5, 5], [1, 1]],
    "tie": [[1, 1], [2, 4], [4, 2]],
    "diverged": [[1, 1], [0, 0], [9, math.nan]],
}


@pytest.fixture
def best_of(tmp_path):
    """Its trials have a label that follows the search, as a width's do."""
    inputs, points = {}, []
    for point in (1, 2, 3):
        keys = []
        for method, seed in ((method, seed) for method in SCORES for seed in (0, 1)):
            keys.append(key := f"{point}{method}{seed}")
            (tmp_path / key).mkdir()
            value = float(SCORES[method][point - 1][seed])
            rows = [("val", value, 0), ("val", 0.0, 4), ("test", -value, 0)]
            rows = [dict(metric="f1", value=v, split=s, noise=n) for s, v, n in rows]  # noqa: C408
            Task.save_table(SimpleNamespace(folder=tmp_path / key), "scores", rows)
            trial = {"experiment": "e", "method": method, "seed": seed, "settings": {"w": point}}
            inputs[key] = Input(
                tmp_path / key, {"files": {"scores.parquet": {}}, "spec": {"trial": trial}}
            )
        points.append({"search": "s", "point": point, "values": {"a.w": point}, "runs": keys})

    def best(metric, **where):
        params = {
            "points": points,
            "best": {"s": {"metric": metric, "goal": "max", "where": where}},
        }
        write_search(Task(tmp_path, params, inputs, {}))
        rows = pd.read_csv(tmp_path / "search.csv").query("best")
        return sorted(set(zip(rows["method"], rows["point"], strict=True)))

    return best


def test_the_best_point_has_the_best_mean_over_all_seeds(best_of):
    assert best_of("f1", split="val", noise="0.0") == [
        ("diverged", 1),
        ("mean_wins", 2),
        ("tie", 2),
    ]
    with pytest.raises(UserError, match="Pick one under `where`, by noise"):
        best_of("f1", split="val")
    with pytest.raises(UserError, match="include a test split"):
        best_of("f1", noise=0)
    with pytest.raises(UserError, match=r"no row has the metric f2\. There are: f1"):
        best_of("f2")
