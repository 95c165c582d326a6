"""Artifacts on the store's disk take no room, and give MLflow no way to change the store."""

import ctypes
import errno
import os
import shutil
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from unittest.mock import Mock, patch

import pandas as pd
import pytest
from mlflow import MlflowClient
from stored_audits import store_audit

from biaslab._errors import UserError
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.store import records
from biaslab.pipeline.store.copies import copies_of
from biaslab.pipeline.store.modes import PRIVATE, restrict
from biaslab.tracking.artifacts import place_in
from biaslab.tracking.entries import Entry
from biaslab.tracking.location import local_folder
from biaslab.tracking.publish import publish_again
from biaslab.workspace import prune

LARGE = "north " * 10_000


@contextmanager
def bound_by_modes():
    """Root sets its capabilities aside, in this thread, and so is like any other user."""
    if os.geteuid():
        yield
        return
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint * 2)(0x20080522), (ctypes.c_uint * 6)()
    assert libc.capget(header, sets) == 0
    assert libc.capset(header, (ctypes.c_uint * 6)(sets[0] & ~2, *sets[1:])) == 0
    try:
        yield
    finally:
        libc.capset(header, sets)


@pytest.fixture(autouse=True)
def stored(empty_store, tmp_path, monkeypatch):
    """The stored page of an audit, in the working folder `a`."""
    (tmp_path / "a/results").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a")
    shutil.copy(empty_store, "results/mlflow.db")
    store_audit("x", LARGE)
    with patch.dict(os.environ):
        yield next(STORE.glob("audit/report/*/report.html"))


def publish():
    """Returns the client, the audit's run, and the page among its artifacts."""
    uri = f"sqlite:///{Path('results/mlflow.db').absolute()}"
    publish_again(uri)
    client = MlflowClient(uri)
    (run,) = client.search_runs(["1"], "tags.kind = 'audit'")
    return client, run.info.run_id, local_folder(run.info.artifact_uri) / "report.html"


def run_of(stored):
    return stored.parent.relative_to(STORE).as_posix()


def test_a_file_is_stored_once_and_not_hashed_again(stored, monkeypatch):
    with bound_by_modes():
        *_, page = publish()
    assert page.samefile(stored)
    assert [*Path("results/mlartifacts").rglob(".*")] == []
    assert page.resolve() in copies_of(stored.parent)
    monkeypatch.setattr(records, "checksum", Mock(side_effect=AssertionError))
    assert records.read_record(run_of(stored))


@pytest.mark.parametrize("user", [bound_by_modes, suppress], ids=["ordinary", "this one"])
def test_overwriting_an_artifact_leaves_the_store_whole(user, stored, tmp_path):
    (mine := tmp_path / "mine").mkdir()
    (mine / "report.html").write_text("mine")
    with user():
        client, run, page = publish()
        for overwrite in (
            lambda: client.log_artifacts(run, mine),
            lambda: page.write_text("mine"),
            lambda: client.log_artifact(run, mine / "report.html"),
            lambda: client.log_text(run, "mine", "summary.json"),
            lambda: client.log_text(run, "mine", "notes.txt"),
        ):
            with suppress(PermissionError):
                overwrite()
    assert page.with_name("notes.txt").read_text() == "mine"
    assert stored.read_text() == LARGE and records.read_record(run_of(stored))


def test_a_link_turns_private_with_the_stored_file(stored):
    with bound_by_modes():
        *_, page = publish()
        restrict(stored.parent, PRIVATE)
        assert page.stat().st_mode & 0o777 == 0o400
        assert publish()[-1].samefile(stored)
    assert [*Path("results/mlartifacts").rglob(".*")] == []


def test_another_file_system_gets_a_copy(stored, monkeypatch):
    monkeypatch.setattr(os, "link", Mock(side_effect=OSError(errno.EXDEV, "Cross-device link")))
    with bound_by_modes():
        *_, page = publish()
        assert page.read_text() == LARGE and not page.samefile(stored)
    assert stored.stat().st_mode & 0o200


def test_prune_counts_only_what_it_frees_and_leaves_the_artifacts(stored):
    def unused():
        (found,) = [u for u in prune.find_unused([], print, only=True) if u.path == stored.parent]
        return found

    with bound_by_modes():
        *_, page = publish()
        shutil.rmtree("results/.pipeline")
        assert 0 < unused().bytes < len(LARGE)
        prune.remove([unused()])
    assert not stored.exists() and page.read_text() == LARGE


def test_a_moved_folder_keeps_its_links(stored, tmp_path):
    with bound_by_modes():
        publish()
        with chdir(shutil.move(tmp_path / "a", tmp_path / "b")):
            *_, page = publish()
            assert page.is_relative_to(tmp_path / "b") and page.samefile(stored)


def test_files_that_a_full_disk_kept_out_come_with_the_next_publishing():
    publish()
    shutil.rmtree("results/mlartifacts")

    def fill(original, copy):
        copy.write(b"Bad")
        raise OSError(errno.ENOSPC, "No space left on device")

    with (
        patch("os.link", side_effect=OSError(errno.ENOSPC, "No space left on device")),
        patch("shutil.copyfileobj", fill),
        pytest.raises(UserError, match="is full"),
    ):
        publish()
    assert [*Path("results/mlartifacts").rglob("*job.log*")] == []
    publish()
    (log,) = Path("results/mlartifacts").rglob("job.log")
    assert log.read_text() == f"Bad: {LARGE}"


def test_a_name_in_the_scores_is_no_formula(tmp_path):
    scores = STORE / "compare/evaluate/run/scores.parquet"
    scores.parent.mkdir(parents=True)
    pd.DataFrame({"held_out": ["=1+1", "west", None], "value": -0.5}).to_parquet(scores)
    place_in(tmp_path / "run", Entry("id", "run", "trial", artifacts={"a/scores.parquet": scores}))
    written = pd.read_csv(tmp_path / "run/a/scores.csv", keep_default_na=False)
    assert written.to_numpy().tolist() == [["'=1+1", -0.5], ["west", -0.5], ["", -0.5]]
