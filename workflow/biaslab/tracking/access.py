"""What MLflow needs to reach a store. Only here does a store's address meet its credential."""

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from biaslab._addresses import Credential, is_http, split_credential
from biaslab._errors import UserError
from biaslab.pipeline.config.credentials import as_given
from biaslab.pipeline.config.files import files_run_here, read_config_file
from biaslab.tracking.location import local_store

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow reads these as it is imported. Telemetry is always off; the rest yield to the user.
_ALWAYS = {"MLFLOW_DISABLE_TELEMETRY": "true"}
_UNLESS_SET = {
    "MLFLOW_ALLOW_FILE_STORE": "true",
    # The waits double and add up to a minute, which outlasts a limit on requests per minute.
    # server.py sees to it that a dead server is not given that long.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "6",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_USERNAME, _PASSWORD, _TOKEN, _URI = (
    f"MLFLOW_TRACKING_{name}" for name in ("USERNAME", "PASSWORD", "TOKEN", "URI")
)
_DATABASE = re.compile(r"(postgresql|mysql|mssql|sqlite)(\+\w+)?://")


def mlflow_environment(uri: str) -> dict[str, str]:
    """A server's credential goes by MLflow's variables, since its errors quote the URI."""
    sign_in = _variables(_credential(uri)) if is_http(uri) else {}
    return {**_UNLESS_SET, **os.environ, **sign_in, **_ALWAYS}


def backend_uri(uri: str) -> str:
    """A database's driver takes its credential only in the URI."""
    return _credential(uri).put_into(uri) if _DATABASE.match(uri) else uri


def connect(uri: str) -> "MlflowClient":
    os.environ.update(mlflow_environment(uri))
    from mlflow import MlflowClient
    from sqlalchemy import NullPool, create_engine

    if _DATABASE.match(uri) and not local_store(uri):
        os.environ.setdefault("PGCONNECT_TIMEOUT", "8")  # PostgreSQL's drivers would wait for ever.
        # MLflow would repeat a refused sign-in for over a minute.
        create_engine(backend_uri(uri), poolclass=NullPool).connect().close()
    return MlflowClient(backend_uri(uri), registry_uri=uri)


def _credential(uri: str) -> Credential:
    """The one given to this command, or else one for the same address in a config run here."""
    urls = [os.environ.get(_URI, ""), *as_given(uri)]
    has_variables = is_http(uri) and (os.environ.get(_PASSWORD) or os.environ.get(_TOKEN))
    if not (has_variables or local_store(uri)):
        urls = [*_configured_urls(), *urls]
    for url in reversed(urls):
        with suppress(UserError):
            address, credential = split_credential(url)
            if credential and address.rstrip("/") == uri.rstrip("/"):
                return credential
    return Credential()


def _configured_urls() -> list[str]:
    urls = []
    for path in files_run_here():
        with suppress(UserError):
            urls.append(str(read_config_file(path).get("tracking_uri")))
    return urls


def _variables(credential: Credential) -> dict[str, str]:
    query = dict(parse_qsl(credential.query.replace("+", "%2B")))
    name = credential.name or query.get("username") or query.get("user")
    password = credential.password or query.get("password")
    if name and password:
        return {_USERNAME: name, _PASSWORD: password}
    token = next((value for key, value in query.items() if "token" in key.lower()), None)
    return {_TOKEN: token} if (token := token or password or name) else {}
