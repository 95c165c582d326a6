"""What the publisher asks of MLflow's client, and how it resumes."""

import json
import math
import os
import shutil
from collections import Counter
from unittest.mock import Mock, patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient

from biaslab._errors import UserError
from biaslab.pipeline.paths import STORE
from biaslab.tracking.destination import Destination
from biaslab.tracking.entries import Entry
from biaslab.tracking.experiments import open_client, open_experiment
from biaslab.tracking.guidance import guide
from biaslab.tracking.publisher import Publisher

NOTE = STORE / "toy/train/run/note.txt"
TIMINGS = [{"started": 1000.0, "finished": 1002.5}]
ABOUT = {"title": "T", "headlines": []}
DATA = {"spec": {"name": "rows", "folder": "shared/generate/rows"}, "digest": "ab" * 32}


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("mlflow") / "empty.db"
    open_client(f"sqlite:///{path}")
    return path


@pytest.fixture
def store(empty_store, tmp_path, monkeypatch):
    """A client that counts its calls, and an experiment."""
    monkeypatch.chdir(tmp_path)
    NOTE.parent.mkdir(parents=True)
    NOTE.write_text("a note")
    uri = f"sqlite:///{shutil.copy(empty_store, tmp_path / 'mlflow.db')}"
    with patch.dict(os.environ):
        client = open_client(uri)
        yield Mock(wraps=client), open_experiment(client, Destination(uri), "toy", ABOUT)


def entry(name, **fields):
    artifacts = {"a/note.txt": NOTE}
    return Entry(name, name, "trial", artifacts=artifacts, timings=TIMINGS, **fields)


def by_name(client, experiment):
    return {run.info.run_name: run for run in client.search_runs([experiment])}


def test_a_new_run_takes_one_call_of_each_kind(store):
    client, experiment = store
    links = {"parent": "first", "inputs": {"data": "first"}, "datasets": [DATA]}
    entries = [
        entry("first", params={"a": 1}),
        entry("second", metrics={"b": 2}, description="Its own.", **links),
    ]
    Publisher(client, experiment, "me", {}).publish(entries)
    calls = Counter(name for name, *_ in client.method_calls)
    each = {"create_run": 2, "log_batch": 2, "set_terminated": 2}
    assert calls == {"search_runs": 1, "log_inputs": 1, **each}
    runs = by_name(*store)
    tags, first = runs["second"].data.tags, runs["first"].info.run_id
    assert tags["mlflow.parentRunId"] == tags["input.data"] == first
    assert first in tags["mlflow.note.content"]


def test_odd_names_and_numbers_are_published(store):
    odd = {"acc@1": 1.0, "none": None, "up": math.inf, "é/x": 0.25}
    fields = {"metrics": odd, "params": {"long": "x" * 7000}, "tags": {"it's": "'; DROP"}}
    Publisher(*store, "me", {}).publish([entry("odd", **fields)])
    data = by_name(*store)["odd"].data
    assert (data.metrics["acc_1"], data.metrics["é/x"], data.tags["it_s"]) == (1, 0.25, "'; DROP")
    assert math.isnan(data.metrics["none"]) and data.metrics["up"] > 1e300
    assert len(data.params["long"]) == 6000


@pytest.mark.parametrize("retired", [False, True])
@pytest.mark.parametrize("call", ["log_batch", "log_inputs", "set_terminated"])
def test_a_run_that_was_cut_off_is_completed(call, retired, store):
    client, experiment = store
    points = {"metric": ["loss"] * 1200, "step": range(1200), "value": [0.5] * 1200}
    pq.write_table(pa.table(points), NOTE.with_name("curves.parquet"))
    trial = entry("trial", params={"a": 1}, datasets=[DATA])
    trial.artifacts["train/curves.parquet"] = NOTE.with_name("curves.parquet")
    getattr(client, call).side_effect = KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        Publisher(*store, "me", {}).publish([trial])
    getattr(client, call).side_effect = None
    if retired:
        Publisher(*store, "me", {}).publish([])
    assert Publisher(*store, "me", {}).publish([trial]) == 0
    (run,) = client.search_runs([experiment], "tags.current = 'true' and status = 'FINISHED'")
    assert (run.data.params, len(run.inputs.dataset_inputs)) == ({"a": "1"}, 1)
    assert len(client.get_metric_history(run.info.run_id, "loss")) == 1200


def test_publishing_reads_only_the_runs_that_changed(store, tmp_path):
    client, experiment = store
    entries = [entry(f"run{number}") for number in range(30)]
    (first := Publisher(*store, "me", {})).publish(entries)
    read, search = [], MlflowClient(f"sqlite:///{tmp_path}/mlflow.db").search_runs

    def counting(*arguments, **options):
        read.append(len(found := search(*arguments, **options)))
        return found

    client.search_runs = counting
    shutil.rmtree(first.memory["runs"]["run7"][2])
    now = [*entries[1:], entry("new")]
    assert Publisher(*store, "me", first.memory).publish(now) == 1
    assert sorted(read) == [0, 1, 1]  # The new one, the retired one, and the one without its files.
    assert len(client.search_runs([experiment], "tags.current = 'true'")) == 30
    assert len([*tmp_path.glob("mlartifacts/toy/*/artifacts/a/note.txt")]) == 31


def test_databricks_is_asked_nothing_without_a_path():
    with pytest.raises(UserError, match="Set experiment_prefix to a folder"):
        open_experiment(client := Mock(), Destination("databricks", "ada/"), "toy", ABOUT)
    assert client.method_calls == []


def test_views_and_description_follow_the_entries_until_a_user_edits_them(store):
    client, experiment = store

    def guided(metric):
        marks = {"scored": "true"}
        entries = [
            Entry(
                "p", "p", "experiment", tags={"experiment": "it's"}, groups={"g": ["t"]}, view="v"
            ),
            entry("t", parent="p", tags={"group": "g"}, metrics={metric: 1}, marks=marks),
        ]
        guide(client, experiment, client.get_experiment(experiment).tags, ABOUT, entries)
        return client.get_experiment(experiment).tags

    main, own, note = (
        "mlflow.sharedViewState.biaslab",
        "mlflow.sharedViewState.v",
        "mlflow.note.content",
    )
    tags = guided("gap")
    assert "metrics.`gap`" in tags[main] and "viewStateShareKey=v)" in tags[note]
    assert (
        client.search_runs([experiment], json.loads(json.loads(tags[own])["state"])["searchFilter"])
        == []
    )
    edited = json.dumps(json.loads(tags[own]) | {"updatedAt": 1})
    client.set_experiment_tag(experiment, own, edited)
    client.set_experiment_tag(experiment, note, "Mine")
    tags = guided("other")
    assert "metrics.`other`" in tags[main] and (tags[own], tags[note]) == (edited, "Mine")
