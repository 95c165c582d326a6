"""A store on disk: private files stay private, folders share it, and a user's own is kept."""

import multiprocessing
import os
import shutil
import sqlite3
from collections import Counter
from contextlib import chdir, closing
from pathlib import Path
from unittest.mock import patch

import pytest
from mlflow import MlflowClient
from sqlalchemy import create_engine
from stored_audits import files_holding, store_audit

from biaslab._errors import UserError
from biaslab.pipeline.files import read_json, write_json
from biaslab.pipeline.lock import is_held
from biaslab.pipeline.store.copies import copies_of
from biaslab.pipeline.store.records import Records
from biaslab.tracking.audit_sharing import audit_notices
from biaslab.tracking.manifest import MANIFEST
from biaslab.tracking.publish import publish, publish_again
from biaslab.tracking.published import is_published
from biaslab.tracking.sharing import sole_writer
from biaslab.tracking.sqlite_store import first_filling

DATABASE = Path("results/mlflow.db")


@pytest.fixture(autouse=True)
def uri(empty_store, tmp_path, monkeypatch):
    """The working folder is `a`, and has an empty store."""
    (tmp_path / "a/results").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a")
    shutil.copy(empty_store, DATABASE)
    with patch.dict(os.environ):
        yield f"sqlite:///{DATABASE.absolute()}"


def query(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement).fetchall()


def current_runs(uri):
    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name("audit_x").experiment_id
    return client.search_runs([experiment], "tags.current = 'true'")


@pytest.mark.parametrize("store", ["sqlite", "file", "folder"])
def test_a_private_audits_values_are_only_in_private_files(store, uri):
    uri = {"sqlite": uri, "file": Path("runs").absolute().as_uri(), "folder": "runs"}[store]
    store_audit("x", "eve@private.example", tracking_uri=uri, denied=0o077)
    publish_again(None)
    holding = files_holding("eve@private.example", ".")
    assert len(holding) == 8  # Four stored files, and their copies.
    assert {path.stat().st_mode & 0o577 for path in holding} == {0o400}
    assert audit_notices() == []


def test_copies_become_private_when_the_audit_does(uri):
    store_audit("x", "eve")
    publish_again(uri)
    assert "It fails eve." in str([run.data.tags for run in current_runs(uri)])
    store_audit("x", "eve", denied=0o077)
    publish_again(uri)
    assert "It fails eve." not in str([run.data.tags for run in current_runs(uri)])
    (page,) = Path("results/mlartifacts").rglob("report.html")
    assert page.stat().st_mode & 0o577 == 0o400


def test_an_earlier_audits_copies_are_known_so_that_their_modes_can_follow(uri):
    store_audit("x")
    publish_again(uri)
    (stored,) = Path("results/store/audit/report").iterdir()
    (page,) = Path("results/mlartifacts").resolve().rglob("report.html")
    assert page in copies_of(stored)


def test_an_old_log_with_a_password_is_not_published(uri):
    store_audit("x", "http://ada:s3cret@127.0.0.1:9/a.gz was not found")
    publish_again(uri)
    assert [*Path("results/mlartifacts").rglob("job.log")] == []


def publish_from(folder, uri, barrier):
    folder.mkdir()
    os.chdir(folder)
    store_audit("x", tracking_uri=uri)
    barrier.wait()
    publish_again(None)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_folders_that_publish_at_once_to_a_new_file_all_have_their_runs(tmp_path):
    uri, forks = f"sqlite:///{tmp_path}/new/runs.db", multiprocessing.get_context("fork")
    barrier = forks.Barrier(3)
    workers = [forks.Process(target=publish_from, args=(tmp_path / n, uri, barrier)) for n in "bcd"]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(120)
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
    runs = {run.info.run_id: run.data.tags for run in current_runs(uri)}
    assert [*Counter(tags["biaslab.store"] for tags in runs.values()).values()] == [2, 2, 2]
    for tags in runs.values():
        parent = runs[tags["mlflow.parentRunId"]] if tags["kind"] == "trial" else tags
        assert (parent["kind"], parent["biaslab.store"]) == ("audit", tags["biaslab.store"])
    assert len([*tmp_path.glob("new/mlartifacts/audit_x/*/artifacts/report.html")]) == 3


def test_writers_of_one_file_take_turns_by_whatever_name_they_know_it(tmp_path):
    (tmp_path / "link.db").symlink_to(DATABASE.absolute())
    lock = DATABASE.with_name(".mlflow.db.lock")
    with sole_writer(f"sqlite:///{tmp_path}/link.db"):
        assert is_held(lock)
    assert not is_held(lock)


@pytest.mark.parametrize(("how", "kept"), [("new", True), ("copy", True), ("move", False)])
def test_a_folder_retires_only_its_own_runs(how, kept, empty_store, tmp_path):
    uri = f"sqlite:///{shutil.copy(empty_store, tmp_path / 'shared.db')}"
    store_audit("x")
    publish_again(uri)
    first = {run.info.run_id for run in current_runs(uri)}
    make = {"new": lambda a, b: b.mkdir(), "copy": shutil.copytree, "move": shutil.move}[how]
    make(tmp_path / "a", tmp_path / "b")
    with chdir(tmp_path / "b"):
        for value in ("north", "south"):
            store_audit("x", value)
            publish_again(uri)
    now = {run.info.run_id for run in current_runs(uri)}
    assert (now & first, len(now - first)) == (first if kept else set(), 2)


@pytest.mark.parametrize(
    ("kind", "message"),
    [("text", "not a database"), ("other", "not an MLflow store"), ("older", "mlflow db upgrade")],
)
def test_a_users_own_database_is_left_as_it_is(kind, message, uri):
    if kind == "older":
        MlflowClient(uri).create_run("0")
        query(DATABASE, "UPDATE alembic_version SET version_num = 'earlier'")
    else:
        DATABASE.write_text("my notes" * (kind == "text"))
    if kind == "other":
        query(DATABASE, "CREATE TABLE mine (a)")
    before = DATABASE.read_bytes()
    store_audit("x")
    with pytest.raises(UserError, match=message):
        publish_again(uri)
    assert DATABASE.read_bytes() == before


def test_a_users_own_run_keeps_its_files_when_only_the_database_moves(uri, tmp_path):
    store_audit("x")
    publish_again(uri)
    client = MlflowClient(uri)
    mine = client.create_run(current_runs(uri)[0].info.experiment_id).info.run_id
    client.log_text(mine, "mine", "note.txt")
    moved = f"sqlite:///{shutil.copy(DATABASE, tmp_path / 'moved.db')}"
    publish_again(moved)
    assert [file.path for file in MlflowClient(moved).list_artifacts(mine)] == ["note.txt"]
    assert len([*tmp_path.glob("mlartifacts/audit_x/*/artifacts/report.html")]) == 1


@pytest.mark.parametrize(
    ("setting", "value", "place"),
    [
        ("experiment_prefix", "/../Zoë x/", "results/mlartifacts/Zo_x_audit_x"),
        ("artifact_location", "é files", "é files/audit_x_*"),
    ],
)
def test_a_changed_destination_is_published_to_and_a_change_back_adds_nothing(
    setting, value, place, uri, capsys
):
    store_audit("x", tracking_uri=uri)
    first = read_json(MANIFEST)
    for manifest, added in ((first, 3), (first | {setting: value}, 3), (first, 0)):
        write_json(MANIFEST, manifest)
        assert not is_published(manifest, Records())
        publish(manifest, Records())
        assert is_published(manifest, Records())
        assert f"Added {added} runs" in capsys.readouterr().out
    assert len([*Path().glob(f"{place}/*/artifacts/report.html")]) == 1


@pytest.mark.parametrize("holds", ["nothing", "published runs", "a user's run"])
def test_only_a_store_with_nothing_to_lose_is_written_without_syncing(holds, uri):
    if holds == "published runs":
        store_audit("x")
        publish_again(uri)
    elif holds == "a user's run":
        MlflowClient(uri).create_run("0")
    with first_filling(DATABASE), create_engine(uri).connect() as connection:
        syncs = connection.exec_driver_sql("PRAGMA synchronous").scalar()
    assert bool(syncs) == (holds != "nothing")
