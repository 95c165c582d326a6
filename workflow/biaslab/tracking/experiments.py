"""Open an MLflow store, and an experiment in it."""

import os
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from sqlalchemy import Engine, event

from biaslab.pipeline.files import read_json, write_json
from biaslab.pipeline.paths import STORE
from biaslab.tracking import links
from biaslab.tracking.location import artifact_root, sqlite_file
from biaslab.tracking.relocate import ROOT_TAG, follow_move

IDENTITY = "biaslab.identity"
OWNER = "biaslab.store"
DESCRIPTION = "mlflow.note.content"
SOURCE_TAGS = {"mlflow.source.name": "biaslab", "mlflow.source.type": "JOB"}


def open_client(uri: str) -> MlflowClient:
    database = sqlite_file(uri)
    if database is not None and not (database.is_file() and database.stat().st_size):
        _create(database)
    follow_move(uri)
    return MlflowClient(uri)


def open_experiment(client: MlflowClient, uri: str, name: str, study: Mapping[str, Any]) -> str:
    existing, root = client.get_experiment_by_name(name), artifact_root(uri)
    if existing is not None:
        if existing.lifecycle_stage != "active":
            # A deleted experiment keeps its name, so it cannot be made anew.
            client.restore_experiment(existing.experiment_id)
        experiment, tags = existing.experiment_id, existing.tags
    else:
        tags = {"mlflow.experimentKind": "custom_model_development"}
        tags |= {ROOT_TAG: root.as_uri()} if root else {}
        location = (root / name).as_uri() if root else None
        experiment = client.create_experiment(name, location, tags)
    guidance = {
        DESCRIPTION: f"{study['title']}. [Show the runs]({links.runs_link(experiment)})",
        **links.saved_view(study["headlines"], round(time.time() * 1000)),
    }
    for key in guidance.keys() - tags.keys():
        client.set_experiment_tag(experiment, key, guidance[key])
    return str(experiment)


def store_id() -> str:
    """It names the results folder, so that people who share a server retire only their own runs."""
    path = STORE / "id.json"
    if read_json(path) is None:
        write_json(path, uuid.uuid4().hex)
    return str(read_json(path))


def _create(database: Path) -> None:
    """Under another name first, because MLflow cannot open one whose making was cut off.

    Nor need a draft wait for the disk after each of its hundreds of statements.
    """

    def without_syncing(connection: Any, record: Any) -> None:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")

    database.parent.mkdir(parents=True, exist_ok=True)
    for leftover in database.parent.glob(f".{database.name}.draft*"):
        leftover.unlink()
    draft = database.with_name(f".{database.name}.draft{uuid.uuid4().hex[:8]}")
    event.listen(Engine, "connect", without_syncing)
    try:
        MlflowClient(f"sqlite:///{draft}").search_experiments(max_results=1)
    finally:
        event.remove(Engine, "connect", without_syncing)
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    draft.replace(database)
