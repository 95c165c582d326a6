"""The direct writer against MLflow's client, and the cost of publishing a little more."""

import math
import shutil
import sqlite3
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient

from biaslab.tracking.entries import Entry
from biaslab.tracking.experiments import open_client, open_experiment
from biaslab.tracking.publisher import Publisher
from biaslab.tracking.sqlite_writer import SqliteWriter, writer_for
from biaslab.tracking.writers import Writer

TIMINGS = [{"started": 1000.0, "finished": 1002.5}]


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("mlflow") / "empty.db"
    open_client(f"sqlite:///{path}")
    return path


@pytest.fixture
def new_store(empty_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "note.txt").write_text("a note")

    def make(name):
        (tmp_path / name).mkdir()
        uri = f"sqlite:///{shutil.copy(empty_store, tmp_path / name / 'mlflow.db')}"
        client = open_client(uri)
        return client, uri, open_experiment(client, uri, "toy", {"title": "T", "headlines": []})

    return make


def entry(name, tmp_path, **fields):
    artifacts = {"a/note.txt": tmp_path / "note.txt"}
    return Entry(name, name, "trial", artifacts=artifacts, timings=TIMINGS, **fields)


def dump(uri):
    """Every table, with each random id replaced by its owner's name."""
    with closing(sqlite3.connect(uri.removeprefix("sqlite:///"))) as db:
        names = dict(db.execute("SELECT run_uuid, name FROM runs"))
        names |= dict(db.execute("SELECT dataset_uuid, name FROM datasets"))
        names |= dict(db.execute("SELECT input_uuid, 'link' FROM inputs"))
        names[uri.removeprefix("sqlite://").removesuffix("mlflow.db")[1:]] = "/"
        tables = [
            name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type='table'")
        ]
        rows = {
            table: repr(db.execute(f"SELECT * FROM {table}").fetchall())
            for table in tables
            if not table.startswith("experiment")
        }
    for old, new in names.items():
        rows = {table: text.replace(old, new) for table, text in rows.items()}
    # That tag is a digest of a text that holds ids.
    return {
        table: sorted(r for r in text[2:-2].split("), (") if "biaslab.description" not in r)
        for table, text in rows.items()
    }


def test_the_direct_writer_leaves_the_same_rows_as_the_client(new_store, tmp_path):

    points = {"metric": ["loss"] * 4, "step": [3, 1, 3, 3], "value": [0.5, 9.0, 0.7, 0.7]}
    pq.write_table(pa.table(points), tmp_path / "curves.parquet")
    data = {"spec": {"name": "rows", "folder": "shared/generate/rows"}, "digest": "ab" * 32}
    odd = {"acc@1": 1.0, "none": None, "up": math.inf, "down": -math.inf, "é/x": 0.25}
    first = entry("first", tmp_path, metrics=odd, datasets=[data], params={"long": "x" * 7000})
    first.artifacts["train/curves.parquet"] = tmp_path / "curves.parquet"
    links = {"parent": "first", "inputs": {"data": "first"}, "datasets": [data, data]}
    second = entry("second", tmp_path, status="FAILED", tags={"it's": "'; DROP TABLE"}, **links)
    dumps = []
    for name in ("direct", "client"):
        client, uri, experiment = new_store(name)
        writer = writer_for(client, uri, experiment)
        assert type(writer) is SqliteWriter
        writer = writer if name == "direct" else Writer(client, experiment)
        Publisher(writer, "me", {}).publish([first, second])
        Publisher(writer, "me", {}).publish([first, entry("third", tmp_path)])
        dumps.append(dump(uri))
    assert dumps[0] == dumps[1]
    assert len(dumps[0]["metrics"]) == 8 and len(dumps[0]["runs"]) == 3


def test_a_store_with_other_columns_is_written_through_the_client(new_store, tmp_path):
    client, uri, experiment = new_store("later")
    with closing(sqlite3.connect(tmp_path / "later/mlflow.db")) as db:
        db.execute("ALTER TABLE params ADD COLUMN unit TEXT")
    assert type(writer_for(client, uri, experiment)) is Writer


def test_publishing_reads_only_the_runs_that_changed(new_store, tmp_path, monkeypatch):
    writer = writer_for(*new_store("many"))
    entries = [entry(f"run{number}", tmp_path) for number in range(200)]
    (first := Publisher(writer, "me", {})).publish(entries)
    read, search = [], MlflowClient.search_runs

    def counting(*arguments, **options):
        read.append(len(found := search(*arguments, **options)))
        return found

    monkeypatch.setattr(MlflowClient, "search_runs", counting)
    shutil.rmtree(first.memory["runs"]["run7"][2])
    now = [*entries[1:], entry("new", tmp_path)]
    assert Publisher(writer, "me", first.memory).publish(now) == 1
    assert sorted(read) == [0, 1, 1]  # The new one, the retired one, and the one without its files.
    assert len(writer.client.search_runs([writer.experiment], "tags.current = 'true'")) == 200
    assert len([*tmp_path.glob("many/mlartifacts/toy/*/artifacts/a/note.txt")]) == 201
