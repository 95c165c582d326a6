"""`open_results`. Each method's stored model gives the reported number on the stored rows."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from offline import build
from project import ROOT
from sklearn.metrics import roc_auc_score

import biaslab
from biaslab import methods
from biaslab._errors import UserError
from biaslab.pipeline.config.files import read_config_file

pytestmark = pytest.mark.filterwarnings("ignore:.*training rows wrong")

SMOKE = read_config_file(ROOT / "config/smoke.yaml")
API = (ROOT / "docs/api.md").read_text(encoding="utf-8")
NAMES = methods.available()
SMALL = {
    "jtt": {"first_steps": [2], "repeats": [2, 9]},
    "afr": {"gammas": [2], "head_steps": 2},
    "self": {"counts": [20], "head_steps": 2},
}
EVERY_METHOD = {
    "seeds": [1],
    "simplicity": {
        "experiments": ["slabs"],
        "methods": SMALL | {"dfr": {"inverse_penalties": [1], "refits": 1}},
        "slabs": {
            "sets": {"noisy_lms5": None, "ms57": None},
            "methods": [*NAMES[1:], "shuffled_training"],
            "shuffled_share": 0.3,
            "steps": 10,
        },
    },
    "features": {
        "experiments": ["frozen", "unfrozen", "rounds", "groups"],
        "frozen": {"learners": ["erm", "feat"], "strengths": [1, 1000], "steps": 20},
        "unfrozen": {"steps": 6, "objectives": ["erm", "vrex"], "learning_rate": 0.05},
        "training": {"learning_rate": 0.05},
        "groups": {"methods": NAMES, "steps": 8, "orthop": {"rank": 1}},
    },
}
FILES = [f"results/{study}/metrics.csv" for study in ("simplicity", "features")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("results")
    build(top, [*FILES, "results/features/figures/cmnist_025_groups.png"], SMOKE, EVERY_METHOD)
    return top


@pytest.fixture(scope="module")
def results(folder):
    return biaslab.open_results(folder / "results")


@torch.no_grad()
def logits_of(model, rows):
    return model(rows.x)[:, 0].numpy()


def worst(right, groups):
    return pd.Series(right).groupby(np.asarray(groups)).mean().min()


def reported(run, metric, **labels):
    rows = run.frame().query("metric == @metric")
    return rows.loc[(rows[list(labels)] == pd.Series(labels)).all(axis=1), "value"].item()


@pytest.mark.parametrize("name", [*NAMES, "shuffled_training"])
def test_every_method_in_simplicity(results, name):
    run = results.run(study="simplicity", method=name)
    rows = run.data("test")
    logits, answer = logits_of(run.model(), rows), {"corruption": "none", "answer": True}
    assert np.mean((logits > 0) == rows.y.numpy()) == reported(run, "accuracy", **answer)
    assert roc_auc_score(rows.y, logits) == pytest.approx(reported(run, "auc", **answer), abs=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_every_method_in_features_under_every_rule(results, name):
    run = results.run(study="features", experiment="groups", method=name, seed=1)
    rows = run.data("test")
    for rule in ("worst_group", "mean_accuracy", "last"):
        logits = logits_of(run.model() if rule == "worst_group" else run.model(rule=rule), rows)
        right = (logits > 0) == rows.y.numpy()
        assert worst(right, rows.groups) == reported(run, "worst_group_accuracy", rule=rule)
        assert right.mean() == reported(run, "accuracy", rule=rule)
        area = roc_auc_score(rows.y, logits)
        assert area == pytest.approx(reported(run, "auc", rule=rule), abs=1e-4)


def test_those_include_models_from_before_the_last_step(results):
    steps = results.frame().query("experiment == 'groups' and metric == 'chosen_step'")
    by_rule = steps.pivot_table("value", "method", "rule")
    assert (by_rule["worst_group"] < by_rule["last"]).sum() >= 5


def test_every_head_and_every_unfrozen_objective(results):
    frame = results.frame().query("metric == 'worst_environment_accuracy' and rule != 'oracle'")
    assert len(frame) > 90
    for _, row in frame.iterrows():
        labels = row.reindex(["experiment", "method", "retention", "objective", "round"]).dropna()
        run = results.run(**labels)
        rows = run.data("test")
        right = (logits_of(run.model(rule=row["rule"]), rows) > 0) == rows.y.numpy()
        assert worst(right, rows.environment) == pytest.approx(row["value"], abs=0.002)


def test_the_frame_has_every_row_of_the_metrics_with_its_unit_and_run(results, folder):
    frame = results.frame()
    for study in ("simplicity", "features"):
        exported = pd.read_csv(next(folder.glob(f"results/store/{study}/report/metrics-*/*.csv")))
        np.testing.assert_allclose(frame.query("study == @study")["value"], exported["value"])
    units = frame.groupby("metric")["unit"].unique().map(" ".join)
    assert list(units[["p_pc", "auc", "chosen_step", "errors"]]) == [
        "percent",
        "share",
        "steps",
        "count",
    ]
    assert frame.query("unit == 'share'")["value"].dropna().between(0, 1).all()
    assert all(
        (folder / "results/store" / run / "record.json").is_file() for run in set(frame["run"])
    )


def test_a_figure_is_drawn_again(results):
    axis = results.figure("cmnist_025_groups").axes[0]
    assert {"OrthoP", "GroupDRO"} < {label.get_text() for label in axis.get_yticklabels()}


@pytest.mark.parametrize("code", re.findall(r"(?s)```python\n(.*?)```", API), ids=lambda _: "")
def test_the_examples_of_the_api_page_run(code, built, tmp_path, monkeypatch):
    (tmp_path / "results").symlink_to(built.results)
    monkeypatch.chdir(tmp_path)
    exec(code.replace("digits-orthop-rich", "slabs-orthop-lms5-rich"), {})


def test_a_part_that_a_later_config_built_replaces_its_experiment_and_no_other(project):
    before = biaslab.open_results(project.results).frame()
    only = {"sets": {"noisy_lms5": None, "ms57": None}, "steps": 3}
    changed = {"seeds": [1], "simplicity": {"slabs": only}}
    project.build("results/simplicity/tables/methods.md", config=changed)
    after = biaslab.open_results(project.results).frame()
    assert set(after.query("data == 'lms5'")["seed"]) == {1}
    assert not set(after.query("data == 'lms5'")["run"]) & set(before["run"])
    assert set(after.query("data != 'lms5'")["run"]) == set(before.query("data != 'lms5'")["run"])


def test_what_is_unclear_or_absent_is_said(results, tmp_path):
    frozen = results.run(experiment="frozen", method="erm")
    for call, message in {
        lambda: results.run(method="group_dro"): "2 runs match. Also give study",
        lambda: results.run(study="features", seed=7): "No run has seed=7 there. The values are: 1",
        lambda: results.run(metod="erm"): "no column 'metod'",
        frozen.model: "several models. Also give objective: one of own_head, erm",
        lambda: frozen.data("tset"): "no split 'tset'",
        lambda: results.figure("groups"): "no figure 'groups'",
        lambda: biaslab.open_results(tmp_path): "has no store",
    }.items():
        with pytest.raises(UserError, match=message):
            call()
