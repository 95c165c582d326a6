"""From an MLflow run back to the store."""

from biaslab._errors import UserError
from biaslab.tracking.access import connect
from biaslab.tracking.advice import reaching_advice
from biaslab.tracking.location import resolve_uri, sqlite_file
from biaslab.tracking.manifest import last_configured_uri
from biaslab.tracking.server import while_it_answers
from biaslab.tracking.sqlite_store import refuse_to_alter


def stored_folders_of(run_id: str, tracking_uri: str | None) -> list[str]:
    uri = resolve_uri(tracking_uri or last_configured_uri())
    try:
        if database := sqlite_file(uri):
            if not database.is_file():
                raise FileNotFoundError("there is no such store.")
            refuse_to_alter(database)
        tags = while_it_answers(uri, lambda: connect(uri).get_run(run_id).data.tags)
    except Exception as error:  # Each of MLflow's back ends raises its own kinds.
        lines = [
            f"Cannot find the run {run_id} in MLflow at {uri}: {error}",
            reaching_advice(uri, error),
            "Name its store with --tracking-uri, or give a key from the run's store.* tags.",
        ]
        raise UserError("\n".join(filter(None, lines))) from None
    if folders := [folder for tag, folder in tags.items() if tag.startswith("store.")]:
        return folders
    raise UserError(
        f"The MLflow run {run_id} ({tags.get('mlflow.runName')}) stands for no stored run of its "
        "own. Give the id of one that has store.* tags, such as a trial."
    )
