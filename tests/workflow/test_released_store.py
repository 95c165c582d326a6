"""What a release stored opens whole."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from mlflow import MlflowClient
from safetensors.torch import load_file
from typer.testing import CliRunner

from biaslab import open_results
from biaslab.audit import load_model
from biaslab.audit._delivery import check_folder
from biaslab.cli.main import app
from biaslab.metrics import worst_group_accuracy
from biaslab.models import Ensemble
from biaslab.pipeline.store.export_ledger import own_exports
from biaslab.pipeline.store.records import Records, stored_folders

STORES = Path(__file__).with_name("stores")


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    shutil.unpack_archive(STORES / "format_1.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("biaslab.cli.upkeep.collect_rarely", lambda: None)


def biaslab(*arguments, status=0):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def test_every_record_is_whole():
    assert len(stored_folders()) == 20
    assert all(map(Records().current, stored_folders()))
    found = json.loads(biaslab("status", "--verify", "--json", "--configfile", "tiny.yaml"))
    assert found["damaged"] == {}
    (trained,) = [job for job in found["jobs"] if job["rule"] == "train_simplicity"]
    assert trained["state"] == "stale"
    assert any(reason.startswith("module ") for reason in trained["reasons"])


def test_its_networks_score_as_they_did():
    rows = pd.read_csv("results/simplicity/metrics.csv")
    rows = rows.query("metric == 'accuracy' and predictor == 'model' and corruption == 'none'")
    test = np.load(next(Path().glob("results/store/shared/generate/lms5-*/test.npz")))
    assert len(rows) == 4
    for row in rows.itertuples():
        (path,) = Path().glob(
            f"results/store/*/train/slabs-{row.method}-*-seed{row.seed}-*/model.*"
        )
        logits = Ensemble.from_tensors(load_file(path))(torch.from_numpy(test["x"]))
        assert ((logits[:, 0] > 0).numpy() == test["y"]).mean() == pytest.approx(row.value)


def test_its_runs_are_read_through_open_results():
    results, exported = open_results(), pd.read_csv("results/simplicity/metrics.csv")
    np.testing.assert_allclose(results.frame()["value"], exported["value"])
    run = results.run(method="orthop", seed=1)
    rows, scores = run.data("test"), run.frame().query("predictor == 'model'")
    right = (run.model()(rows.x)[:, 0] > 0) == rows.y
    assert right.double().mean() == scores.query("corruption == 'none'")["value"].item()


def test_its_features_runs_give_the_reported_model_or_say_that_it_was_not_kept(tmp_path):
    shutil.unpack_archive(STORES / "format_1_features.tar.xz", tmp_path / "elsewhere")
    results, outcomes = open_results("elsewhere/results"), Counter()
    for _, row in results.frame().query("metric == 'test_score' and rule != 'oracle'").iterrows():
        run = results.run(**row[["experiment", "method", "objective"]].dropna())
        try:
            model, rows = run.model(rule=row["rule"]), run.data("test")
        except ValueError as error:
            assert "kept only the last step" in str(error) and row["rule"] != "last"
            outcomes["not kept"] += 1
            continue
        score = worst_group_accuracy(rows.y, model(rows.x)[:, 0] > 0, rows.groups)
        assert score == pytest.approx(row["value"])
        outcomes[row["experiment"]] += 1
    assert outcomes.keys() == {"not kept", "frozen", "unfrozen", "groups"}
    assert results.figure("shapes_groups").axes[0].images


def test_its_audited_model_predicts_as_it_did():
    then = pd.read_csv("predictions.csv")
    now = load_model("results/audits/loans").predict(pd.read_csv("loans.csv"))
    assert list(now) == list(then["prediction"]) and set(now) == {"yes", "no"}


def test_it_can_be_published(tmp_path):
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    biaslab("publish", "--tracking-uri", uri)
    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("simplicity").experiment_id])
    kinds = {"experiment": 2, "data": 1, "trial": 4, "failure": 1}
    assert Counter(run.data.tags["kind"] for run in runs) == kinds


def test_its_exports_and_its_audits_folder_are_known_as_ours_until_they_are_edited():
    exports = {path.as_posix() for path in Path("results/simplicity").rglob("*.*")}
    assert exports and own_exports("tiny.yaml").keys() >= exports
    check_folder(Path("results/audits/loans"))
    for path in ("results/simplicity/metrics.csv", "results/audits/loans/model/model.json"):
        Path(path).write_text("mine")
    assert exports - own_exports("tiny.yaml").keys() == {"results/simplicity/metrics.csv"}
    with pytest.raises(ValueError, match=r"model\.json has been edited"):
        check_folder(Path("results/audits/loans"))


def test_prune_does_not_guess_which_config_it_was_built_with():
    assert "Name the one to keep" in biaslab("prune", "--delete", status=1)
    assert len(stored_folders()) == 20
