"""Two people publish to one `mlflow server` with accounts, and straight to its PostgreSQL."""

import os
import shutil
import socket
import sys
from collections import Counter
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import pytest
import requests
from drills import wait_for
from mlflow import MlflowClient
from servers import basic, free_port, gate, mlflow_server, postgresql
from stored_audits import files_holding, store_audit

from biaslab._errors import UserError
from biaslab.pipeline.files import read_json, write_json
from biaslab.pipeline.store.records import Records
from biaslab.tracking import published
from biaslab.tracking.lookup import stored_folders_of
from biaslab.tracking.manifest import MANIFEST
from biaslab.tracking.publish import publish
from biaslab.tracking.ui import serve

pytestmark = pytest.mark.slow

PASSWORD = "a-long-s3cret"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    pytest.importorskip("flask_wtf")
    folder, port = tmp_path_factory.mktemp("team"), free_port()
    (folder / "auth.ini").write_text(
        "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///accounts.db\n"
        f"admin_username = admin\nadmin_password = {PASSWORD}\nauth_cache_ttl_seconds = 600\n"
    )
    variables = {"MLFLOW_AUTH_CONFIG_PATH": "auth.ini", "MLFLOW_FLASK_SERVER_SECRET_KEY": "test"}
    with postgresql(PASSWORD) as host:
        database = f"postgresql://postgres:{PASSWORD}@{host}/postgres"
        options = ["--app-name", "basic-auth", "--backend-store-uri", database]
        with mlflow_server(folder, port, *options, **variables) as server:
            server.folder, server.port, server.database = folder, port, database
            for name in ("ada", "bob"):
                requests.post(
                    f"http://127.0.0.1:{port}/api/2.0/mlflow/users/create",
                    json={"username": name, "password": PASSWORD},
                    auth=("admin", PASSWORD),
                    proxies={"http": ""},
                ).raise_for_status()
            server.client = MlflowClient(database)
            server.signed_in = lambda name: f"http://{name}:{PASSWORD}@127.0.0.1:{port}"
            yield server


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """Ada's is the working folder."""
    for name in ("ada", "bob"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "ada")
    with patch.dict(os.environ, no_proxy="*"):
        yield


def publish_to(uri, **settings):
    """As the rule `track` does, which leaves alone what it takes to be published."""
    os.environ["MLFLOW_TRACKING_URI"] = uri
    write_json(MANIFEST, manifest := read_json(MANIFEST) | settings)
    if not published.is_published(manifest, Records()):
        publish(manifest, Records())


def runs(team, experiment, query=""):
    found = team.client.get_experiment_by_name(experiment)
    return team.client.search_runs([found.experiment_id], query) if found else []


def experiments(team, text):
    found = team.client.search_experiments(filter_string=f"name LIKE '%{text}%'")
    return {each.name: len(runs(team, each.name)) for each in found}


def pages(folder):
    return sorted(page.read_text() for page in Path(folder).glob("*/*/artifacts/report.html"))


@pytest.mark.parametrize(("name", "prefix"), [("loans", "bob/"), ("fees", "/Users/bob@lab/")])
def test_a_second_user_is_told_to_set_a_prefix_and_then_has_experiments_of_their_own(
    name, prefix, team, capsys
):
    store_audit(name, publish=True)
    publish_to(team.signed_in("ada"))
    with chdir("../bob"):
        store_audit(name, "bob's rows", publish=True)
        with pytest.raises(UserError, match="Set experiment_prefix") as refusal:
            publish_to(team.signed_in("bob"))
        assert "credential" not in str(refusal.value) and PASSWORD not in str(refusal.value)
        publish_to(team.signed_in("bob"), experiment_prefix=prefix)
        assert experiments(team, name) == {f"audit_{name}": 3, f"{prefix}audit_{name}": 3}
        (run,) = runs(team, f"{prefix}audit_{name}", "tags.kind = 'audit'")
        (page,) = team.folder.glob(f"mlartifacts/*/{run.info.run_id}/artifacts/report.html")
        assert page.read_text() == "bob's rows"
        assert Path("results/store", *stored_folders_of(run.info.run_id, None)).is_dir()
        serve(None, 0)
        assert f"#/experiments/{run.info.experiment_id}/runs" in capsys.readouterr().out


def test_live_runs_follow_the_prefix(team, drill):
    (drill.path / "small.yaml").write_text(
        "seeds: [7]\nlive_after: 0\nexperiment_prefix: bob/\ndrill: {jobs: [x]}\n"
    )
    (hold := drill.control("x.7.hold")).touch()
    with drill.running(env={**os.environ, "MLFLOW_TRACKING_URI": team.signed_in("bob")}) as run:
        wait_for(lambda: runs(team, "bob/drill", "run_name = 'train x (live)'"), pause=0.5)
        hold.unlink()
        assert run.wait() == 0
    assert experiments(team, "drill").keys() == {"bob/drill"}
    assert runs(team, "bob/drill", "tags.kind = 'report'")
    assert runs(team, "bob/drill", "status = 'RUNNING'") == []


def test_a_wrong_password_is_not_blamed_on_the_prefix(team):
    store_audit("wrong")
    for uri in (team.signed_in("ada"), team.database):
        with pytest.raises(UserError, match="wants a valid credential") as refusal:
            publish_to(uri.replace(PASSWORD, "guess"))
        assert "experiment_prefix" not in str(refusal.value)


def test_requests_over_a_servers_limit_are_repeated(team, tmp_path):
    store_audit("busy", "a busy day", publish=True)
    asked = Counter()

    def is_too_many(path):
        kind = "upload" if path.endswith("report.html") else path.rpartition("/")[2]
        asked[kind] += 1
        return kind == "health" or (kind in ("log-batch", "upload") and asked[kind] <= 2)

    with gate(team.port, tmp_path) as front:
        front.wants, front.is_too_many = basic(f"ada:{PASSWORD}"), is_too_many
        publish_to(f"http://ada:{PASSWORD}@{front.host}")
    assert asked["upload"] == 3
    assert experiments(team, "busy") == {"audit_busy": 3}
    assert "report.html" in {path.name for path in files_holding("a busy day", team.folder)}


def test_in_a_shared_database_each_folder_keeps_its_own_artifacts(team, tmp_path):
    for name in ("ada", "bob"):
        with chdir(tmp_path / name):
            store_audit("own", name, publish=True)
            publish_to(team.database)
    assert [pages(tmp_path / name / "results/mlartifacts") for name in ("ada", "bob")] == [
        ["ada"],
        ["bob"],
    ]
    before = experiments(team, "own")
    assert [*before.values()] == [3, 3]
    for name in ("ada", "bob"):
        with chdir(shutil.move(tmp_path / name, tmp_path / f"{name} moved")):
            publish_to(team.database)
    assert experiments(team, "own") == before
    assert files_holding(PASSWORD, tmp_path) == []


@pytest.mark.parametrize("through", ["database", "server"])
def test_artifacts_go_to_the_location_that_is_set_and_follow_a_change(through, team, tmp_path):
    name = f"placed_{through}"
    for user in ("ada", "bob"):
        with chdir(tmp_path / user):
            store_audit(name, user, publish=True)
            uri = team.database if through == "database" else team.signed_in("admin")
            publish_to(uri, artifact_location=str(tmp_path / "team files"))
    assert pages(tmp_path / "team files") == ["ada", "bob"]
    assert experiments(team, name) == {f"audit_{name}": 6}
    publish_to(uri, artifact_location=(tmp_path / "other").as_uri())
    assert pages(tmp_path / "other") == ["ada"]
    assert sorted(experiments(team, name).values()) == [3, 6]
    assert [*tmp_path.glob("*/results/mlartifacts")] == []


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    store_audit("x")
    with pytest.raises(UserError, match="Install psycopg2-binary"):
        publish_to(f"postgresql://127.0.0.1:{free_port()}/runs")


def test_a_silent_database_is_given_up():
    pytest.importorskip("psycopg2")
    store_audit("x")
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(UserError, match="timeout expired"),
    ):
        publish_to(f"postgresql://127.0.0.1:{silent.getsockname()[1]}/runs")
