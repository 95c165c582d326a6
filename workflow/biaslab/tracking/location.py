"""Which MLflow store to use."""

import os
from pathlib import Path
from urllib.parse import unquote

from biaslab.pipeline.paths import RESULTS

DEFAULT_DATABASE = RESULTS / "mlflow.db"

# MLflow reads these as it is imported. Telemetry is always off; the rest yield to the user.
_ALWAYS = {"MLFLOW_DISABLE_TELEMETRY": "true"}
_UNLESS_SET = {
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_SQLITE = "sqlite:///"


def mlflow_environment() -> dict[str, str]:
    return {**_UNLESS_SET, **os.environ, **_ALWAYS}


def resolve_uri(configured: str | None) -> str:
    """The config's tracking_uri, else MLFLOW_TRACKING_URI, else the embedded store."""
    return configured or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}{DEFAULT_DATABASE}"


def sqlite_file(uri: str) -> Path | None:
    if not uri.startswith(_SQLITE):
        return None
    return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0]))


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def artifact_root(uri: str) -> Path | None:
    """Where a database's artifacts go. Servers and file stores choose for themselves."""
    if database := sqlite_file(uri):
        return database.resolve().parent / "mlartifacts"
    is_database = "://" in uri and not is_server(uri) and not uri.startswith("file:")
    return RESULTS.resolve() / "mlartifacts" if is_database else None
