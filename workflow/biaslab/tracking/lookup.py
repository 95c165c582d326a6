"""From an MLflow run back to the store."""

import os

from biaslab._errors import UserError
from biaslab.pipeline.passwords import without_password
from biaslab.tracking.location import mlflow_environment, resolve_uri, sqlite_file
from biaslab.tracking.manifest import last_configured_uri
from biaslab.tracking.server import while_it_answers


def stored_folders_of(run_id: str, tracking_uri: str | None) -> list[str]:
    uri = resolve_uri(tracking_uri or last_configured_uri())
    try:
        if (database := sqlite_file(uri)) and not database.is_file():
            raise FileNotFoundError("there is no such store.")
        tags = while_it_answers(uri, lambda: _tags(uri, run_id))
    except Exception as error:  # Each of MLflow's back ends raises its own kinds.
        raise UserError(
            without_password(f"Cannot find the run {run_id} in MLflow at {uri}: {error}")
            + "\nName its store with --tracking-uri, or give a key from the run's store.* tags."
        ) from None
    if folders := [folder for tag, folder in tags.items() if tag.startswith("store.")]:
        return folders
    raise UserError(
        f"The MLflow run {run_id} ({tags.get('mlflow.runName')}) stands for no stored run of its "
        "own. Give the id of one that has store.* tags, such as a trial."
    )


def _tags(uri: str, run_id: str) -> dict[str, str]:
    os.environ.update(mlflow_environment())
    from mlflow import MlflowClient

    return dict(MlflowClient(uri).get_run(run_id).data.tags)
