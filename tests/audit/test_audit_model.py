"""What the saved model holds, what it needs to load, and the types that it answers in."""

import datetime
import json
import subprocess
import sys
from contextlib import chdir
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from audits import audit

from biaslab.audit import load_model
from biaslab.audit.model.classes import as_array, from_json
from biaslab.audit.model.encoders import fit_encoder
from biaslab.audit.prepare.frames import save_frame
from biaslab.audit.prepare.rows import open_rows, read_rows


@pytest.fixture(scope="module")
def visits():
    """Three visits for each person. One person has a rare disease and a huge income."""
    rng, person = np.random.default_rng(0), np.arange(200).repeat(3)
    table = pd.DataFrame({"income": rng.uniform(1, 9, 600).round(5), "side": [*"lr"] * 300})
    table["disease"] = rng.choice(["flu", "gout"], 600)
    table["y"] = np.where((table["income"] > 5) | (table["disease"] == "flu"), "ill", "well")
    table.loc[:2, ["disease", "income"]] = "kuru", 987654.25
    table["email"] = [f"p{number}@clinic.example" for number in person]
    return table.assign(split=np.where(person < 160, "train", "test"))


@pytest.fixture(scope="module")
def finished(visits, tmp_path_factory):
    return audit(tmp_path_factory.mktemp("visits"), visits, label="y", split="split", group="side")


def test_the_model_holds_no_identifier_and_no_rare_value(finished, visits):
    text = (finished.folder / "model/model.json").read_text()
    assert "gout" in text and not any(word in text for word in ("@", "email", "kuru", "987654"))
    (income,) = (c for c in json.loads(text)["encoder"]["columns"] if c["name"] == "income")
    assert len(income["edges"]) > 50 and not set(income["edges"]) & set(visits["income"])
    about = pd.read_parquet(finished.stored["rows"] / "about.parquet")
    assert about["block"].groupby(visits["email"]).nunique().eq(1).all()


def test_the_model_holds_nothing_from_test_rows(finished, visits, tmp_path):
    other = visits.copy()
    other.loc[480:, ["disease", "income"]] = "mumps", 0.5
    other.loc[590:, "y"] = "dead"
    changed = audit(tmp_path, other, label="y", split="split", group="side")
    for name in ("model.json", "model.safetensors"):
        first, second = (
            (each.folder / "model" / name).read_bytes() for each in (finished, changed)
        )
        assert first == second


def test_a_word_must_be_shared_by_unrelated_texts():
    texts = ["call mrs quimby"] * 11 + [f"call me {word}" for word in ["now", "later"] * 30]
    state = fit_encoder(texts, np.r_[[0] * 11, 1:61])
    assert state["words"] == ["call", "later", "me", "now"]


def test_the_model_loads_in_mlflow_without_biaslab(finished, visits):
    folder = finished.folder / "model"
    for name in ("requirements.txt", "conda.yaml", "python_env.yaml"):
        assert "biaslab" not in (folder / name).read_text().replace("name: biaslab-model", "")
    script = """
import json, sys
sys.modules["biaslab"] = None
import mlflow, pandas
model = mlflow.pyfunc.load_model("out/model")
print(json.dumps(model.predict(pandas.read_csv("rows.csv")).tolist()))
assert "torch" not in sys.modules"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder.parents[1], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    with pytest.warns(UserWarning, match="rare category.*'kuru'"):
        assert json.loads(done.stdout) == load_model(folder).predict(visits).tolist()


def classes_by_row(file):
    options = {"file": str(file), "label": "y"}
    rows = read_rows(open_rows(options), options, quick=True)
    stored = json.loads(json.dumps(rows.facts["values"], allow_nan=False))
    return as_array(list(map(from_json, stored)))[rows.about["y"]]


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut([1, 7], [0, 5, np.inf]),
        pd.to_datetime(["2024-01-01", "2024-02-01"]),
        pd.to_timedelta([1, 2], "D"),
        pd.period_range("2024Q1", periods=2, freq="Q"),
        pd.Categorical([3, 5]),
        pd.array([True, False]),
        [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
        [Decimal("0.10"), Decimal("2")],
        [(1, "a"), (1, "b")],
        [1, "two"],
        [0.125, 1.375],
        ["0", "1"],
        ["TRUE", "FALSE"],
        ["a ", "b "],
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_a_frames_labels_come_back_equal(labels, tmp_path):
    y = pd.concat([pd.Series(labels)] * 15, ignore_index=True)
    with chdir(tmp_path):
        found = classes_by_row(save_frame(pd.DataFrame({"x": np.arange(30) / 7, "y": y}), "y"))
    assert found.tolist() == y.tolist()


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["TRUE", "FALSE"], [True, False]),
        (["+1", "-1"], [1, -1]),
        (["0.25", "1"], [0.25, 1.0]),
        (["250.1", "250.10"], ["250.1", "250.10"]),
        (["NA", "EU"], ["NA", "EU"]),
    ],
)
def test_a_files_labels_come_back_as_pandas_reads_them_unless_it_loses_one(
    written, values, tmp_path
):
    pd.DataFrame({"x": np.arange(30) / 7, "y": written * 15}).to_csv(tmp_path / "rows.csv")
    assert repr(classes_by_row(tmp_path / "rows.csv")[:2].tolist()) == repr(values)


def test_intervals_are_predicted_and_scored(tmp_path):
    table = pd.DataFrame({"x": np.r_[0:1:40j, 2:3:40j], "side": [*"lr"] * 40})
    table["y"] = pd.cut(table["x"], [-1, 1.5, 4])
    with chdir(tmp_path):
        file = save_frame(table, "y")
    model = load_model(audit(tmp_path, file=file, label="y", group="side").folder)
    assert (model.predict(table) == table["y"]).all()
    assert (model.score(table, table["y"]), model.score(table, table["y"][::-1])) == (1, 0)
