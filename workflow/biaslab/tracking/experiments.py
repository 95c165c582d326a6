"""Open an MLflow store, and an experiment in it."""

import time
from collections.abc import Mapping
from typing import Any, cast

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from biaslab.tracking import links
from biaslab.tracking.access import connect
from biaslab.tracking.location import artifact_root, sqlite_file
from biaslab.tracking.relocate import follow_move
from biaslab.tracking.sqlite_store import create_if_empty, refuse_to_alter
from biaslab.tracking.tags import DESCRIPTION, ROOT


def open_client(uri: str) -> MlflowClient:
    if database := sqlite_file(uri):
        create_if_empty(database)
        refuse_to_alter(database)
        follow_move(uri)
    return connect(uri)


def open_experiment(client: MlflowClient, uri: str, name: str, study: Mapping[str, Any]) -> str:
    found = client.get_experiment_by_name(name) or _create(client, uri, name)
    experiment, tags = found.experiment_id, found.tags
    if found.lifecycle_stage != "active":
        # A deleted experiment keeps its name, so it cannot be made anew.
        client.restore_experiment(experiment)
    guidance = {
        DESCRIPTION: f"{study['title']}. [Show the runs]({links.runs_link(experiment)})",
        **links.saved_view(study["headlines"], round(time.time() * 1000)),
    }
    for key in guidance.keys() - tags.keys():
        try:
            client.set_experiment_tag(experiment, key, guidance[key])
        except MlflowException:
            if key not in client.get_experiment(experiment).tags:
                raise
    return str(experiment)


def _create(client: MlflowClient, uri: str, name: str) -> Experiment:
    """Another folder may be doing the same on a server, and then the first one's counts."""
    root = artifact_root(uri)
    tags = {"mlflow.experimentKind": "custom_model_development"}
    tags |= {ROOT: root.as_uri()} if root else {}
    try:
        client.create_experiment(name, (root / name).as_uri() if root else None, tags)
    except MlflowException:
        if client.get_experiment_by_name(name) is None:
            raise
    return cast(Experiment, client.get_experiment_by_name(name))
