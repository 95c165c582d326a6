"""Which MLflow store to use."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from biaslab._addresses import is_http
from biaslab.pipeline.config.credentials import set_aside
from biaslab.pipeline.paths import RESULTS

DEFAULT_DATABASE = RESULTS / "mlflow.db"


def resolve_uri(configured: str | None) -> str:
    """The config's tracking_uri, else MLFLOW_TRACKING_URI, else the embedded store.

    It is the address alone. access.py has the credential.
    """
    uri = configured or os.environ.get("MLFLOW_TRACKING_URI")
    return set_aside(uri) if uri else f"sqlite:///{DEFAULT_DATABASE}"


def sqlite_file(uri: str) -> Path | None:
    found = re.match(r"sqlite(?:\+pysqlite)?:///([^?]*)", uri)
    return Path(unquote(found[1])) if found else None


def local_store(uri: str) -> Path | None:
    """A SQLite store's file, or a file store's folder. Any other store is remote."""
    if uri.startswith("file:"):
        return Path(unquote(urlsplit(uri).path))
    is_folder = not (is_server(uri) or re.match(r"[\w+.-]+:", uri))
    return Path(uri) if is_folder else sqlite_file(uri)


def local_folder(artifact_uri: str) -> Path | None:
    place = urlsplit(artifact_uri)
    return Path(unquote(place.path)) if place.scheme == "file" else None


def is_server(uri: str) -> bool:
    return is_http(uri) or uri.startswith("databricks")


def artifact_root(uri: str) -> Path | None:
    """Where a database's artifacts go by default. Servers and file stores choose for themselves."""
    if database := sqlite_file(uri):
        return database.resolve().parent / "mlartifacts"
    is_database = "://" in uri and not is_server(uri) and not uri.startswith("file:")
    return RESULTS.resolve() / "mlartifacts" if is_database else None
