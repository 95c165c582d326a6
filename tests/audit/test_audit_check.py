"""`biaslab check`: its headline, its gates and its exit status."""

import html
import json
import os
from pathlib import Path

import numpy as np
import pytest
from audits import audit, teams
from scipy.stats import binomtest, ttest_rel
from typer.testing import CliRunner

from biaslab.audit import load_model
from biaslab.cli.main import app


@pytest.fixture(scope="module")
def frame():
    table, rng = teams(), np.random.default_rng(1)
    y, luck, red = table["y"], rng.random(2000), table["team"] == "red"
    pair = (table["device"] == "p") & (table["zone"] == "N")
    table["amount"] = 10 * table["a"] + 50
    return table.assign(
        good=y ^ (luck < 0.1),
        alike=y ^ (rng.random(2000) < 0.1),
        pair=y ^ (luck < np.where(pair, 0.55, 0.1)),
        unfair=y ^ (luck < np.where(red & (y == 0), 0.4, 0.1)),
        constant=0,
        coin=rng.integers(2, size=2000),
        timid=y * (luck < 0.12),
        blank=np.nan,
        swapped=y ^ (luck > 0.1),
        gappy=y.mask(table.index < 800),
        close=table["amount"] + rng.normal(size=2000),
        uneven=table["amount"] + rng.normal(size=2000) * np.where(table["zone"] == "N", 4, 1),
    )


@pytest.fixture
def check(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(arguments, rows=frame, crashes=False):
        words = arguments.split()
        own = [*"abc", "team", "device", "zone", *(word for word in words if word in rows)]
        rows[list(dict.fromkeys(own))].to_csv("rows.csv", index=False)
        result = CliRunner().invoke(app, ["check", "rows.csv", "--out", "out", *words])
        assert ("Traceback" in result.output) == crashes, result.output
        assert not result.exception or isinstance(result.exception, SystemExit), result.exc_info
        file = Path("out/summary.json")
        return result.exit_code, result.output if result.exit_code == 2 else json.loads(
            file.read_text()
        )

    return run


def test_a_crash_is_not_taken_for_a_failed_gate(check, monkeypatch):
    monkeypatch.setattr("biaslab.audit.check.assess", lambda *args, **keywords: 1 / 0)
    status, said = check("--label y --predictions good --min-worst 0.5", crashes=True)
    assert status == 2 and "ZeroDivisionError" in said


@pytest.mark.parametrize(
    ("column", "headline"),
    [
        ("good", "Nothing stands out."),
        ("pair", "right in “device: p, zone: N”, against 9"),
        ("unfair", "of “y: 0, team: red”, against"),
        ("constant", "predicts one class, “0”"),
        ("coin", "no better than chance"),
        ("swapped", "is worse than chance"),
        ("gappy", "none of the label's classes in 800 of 2,000 rows"),
        ("timid", "finds only 1"),
    ],
)
def test_the_headline_is_the_models_own_fault(column, headline, check):
    status, summary = check(f"--label y --predictions {column}")
    assert status == 0 and headline in summary["headline"]
    assert summary["headline"] in html.unescape(Path("out/report.html").read_text())
    assert not Path("results").exists()


def test_the_worst_group_is_gated_and_every_row_is_scored(check, frame):
    right = (frame["unfair"] == frame["y"]).groupby([frame["y"], frame["team"]]).mean()
    status, summary = check(
        "--label y --predictions unfair --group team --min-worst 0.7 --positive 1"
    )
    assert (status, summary["rows"], summary["worst_group_accuracy"]) == (1, 2000, right.min())
    assert summary["headline"].startswith("Failed. Accuracy in “y: 0, team: red”")
    rates = {each["group"]: each["false_positive_rate"] for each in summary["rates"]}
    assert rates["team: red"] == pytest.approx(1 - right[0, "red"])
    assert check("--label y --predictions unfair --group team --min-worst 0.5")[0] == 0


def test_scores_of_the_other_class_are_pointed_out(check, frame):
    rows = frame.assign(y=frame["y"].map({1: "fraud", 0: "legit"}), p=0.1 + 0.8 * frame["good"])
    assert "counts for “legit”" in check("--label y --scores p", rows)[1]["headline"]
    summary = check("--label y --scores p --positive fraud", rows)[1]
    assert summary["accuracy"] == (frame["good"] == frame["y"]).mean()


def test_a_tiny_group_decides_nothing(check, frame):
    rows = frame.copy()
    rows.loc[:2, "team"], rows.loc[:2, "good"] = "green", rows["y"][:3] == 0
    status, summary = check(
        "--label y --predictions good --baseline alike --group team --min-worst .8 --max-drop 0",
        rows,
    )
    assert status == 0 and "Too small to measure" in summary["findings"][-1]


def test_a_drop_fails_only_beyond_chance_and_in_any_group(check, frame):
    status, summary = check("--label y --predictions alike --baseline good --max-drop 0")
    new, old = (frame[name] == frame["y"] for name in ("alike", "good"))
    expected = binomtest(int((new & ~old).sum()), int((new != old).sum())).pvalue
    assert (status, summary["changes"][0]["p_value"]) == (0, pytest.approx(expected))
    status, summary = check(
        "--label y --predictions unfair --baseline good --group team --max-drop 0.1"
    )
    assert summary["changes"][0]["drop"] < 0.1
    assert (status, summary["gates"][0]["group"]) == (1, "y: 0, team: red")
    assert check("--label y --predictions good --baseline unfair --max-drop 0")[0] == 0


def test_a_regression_is_scored_by_group_and_slice(check, frame):
    errors = {name: (frame[name] - frame["amount"]).abs() for name in ("uneven", "close")}
    status, summary = check("--label amount --predictions uneven --baseline close")
    assert status == 0 and "in “zone: N”" in summary["headline"]
    assert summary["slices"][0]["mae"] == pytest.approx(4 * (2 / np.pi) ** 0.5, rel=0.1)
    assert summary["changes"][0]["p_value"] == pytest.approx(ttest_rel(*errors.values()).pvalue)
    status, summary = check("--label amount --predictions uneven --group zone --max-error 2")
    expected = errors["uneven"].groupby(frame["zone"]).mean()
    assert {g["group"][-1]: g["mae"] for g in summary["groups"]} == pytest.approx(
        expected.to_dict()
    )
    assert status == 1
    assert (
        check("--label amount --predictions close --max-error 2")[1]["headline"]
        == "Passed. Nothing stands out."
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--label y", "Give what to check"),
        ("--label y --predictions goood", "no column 'goood'"),
        ("--label y --predictions good --max-drop 0.1", "with --baseline"),
        ("--label y --predictions good --min-worst 60", "Write 0.6 for 60%"),
        ("--label y --predictions good --max-error 1", "add --regression"),
        ("--label y --predictions a", "not scores"),
        ("--label y --scores blank", "'blank' is empty in every row"),
        ("--label amount --predictions close --min-worst 0.5", "is for classes"),
        ("--label amount --predictions team", "'team'"),
    ],
)
def test_bad_input_exits_with_2(arguments, message, check):
    status, output = check(arguments)
    assert status == 2 and message in output and not Path("out").exists()


def test_it_replaces_only_its_own_files_and_keeps_them_private(check):
    Path("rows.csv").touch(0o600)
    assert check("--label y --predictions good")[0] == check("--label y --predictions pair")[0] == 0
    assert Path("out/report.html").stat().st_mode & 0o777 == 0o600
    Path("out/report.html").write_text("mine")
    assert check("--label y --predictions good")[0] == 2
    assert Path("out/report.html").read_text() == "mine"


def test_an_audits_model_is_checked_with_its_probabilities(check, frame, tmp_path):
    model = load_model(audit(tmp_path, teams(300, 1), label="y", out="mine").folder)
    summary = check("--label y --model mine/model --baseline mine --threshold 0.3")[1]
    right = (model.predict_proba(frame)[:, 1] >= 0.3) == frame["y"]
    assert summary["accuracy"] == summary["changes"][0]["baseline"] == right.mean()


@pytest.mark.parametrize("flavour", ["sklearn", "pyfunc"])
def test_an_mlflow_model_is_called_by_its_uri(flavour, check, frame, monkeypatch):
    import mlflow
    from sklearn.linear_model import LogisticRegression

    x = frame[["b", "a"]].astype("float32")
    model = LogisticRegression().fit(x, frame["y"])
    saving = {"signature": mlflow.models.infer_signature(x), "pip_requirements": []}
    mlflow.sklearn.save_model(model, "saved", serialization_format="cloudpickle", **saving)
    if flavour == "pyfunc":
        described = mlflow.models.Model.load("saved")
        monkeypatch.setattr(
            mlflow.models, "get_model_info", lambda uri: type(described)(flavors={})
        )
    monkeypatch.setattr(os, "environ", dict(os.environ))  # Loading sets MLflow's variables.
    status, summary = check("--label y --model saved")
    assert (status, summary["accuracy"]) == (0, model.score(x, frame["y"]))
    assert set(summary["reliance"]) == {"a", "b"} and bool(summary["rates"]) == (
        flavour == "sklearn"
    )


def test_a_models_own_probabilities_make_no_slice(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance = 1 / (1 + np.exp(-1.5 * (frame["a"] + frame["b"])))
    scored = frame[["y"]].assign(prediction=1 * (chance > 0.5), probability_1=chance)
    scored.to_csv("scored.csv", index=False)
    words = "check scored.csv --label y --predictions prediction --out out"
    assert CliRunner().invoke(app, words.split()).exit_code == 0
    assert json.loads(Path("out/summary.json").read_text())["slices"] == []
