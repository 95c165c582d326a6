"""Serve MLflow's UI on this machine only."""

import os
import socket
import sqlite3
import sys

from biaslab._errors import UserError
from biaslab.tracking.access import backend_uri, mlflow_environment
from biaslab.tracking.location import is_server, resolve_uri, sqlite_file
from biaslab.tracking.manifest import last_configured_uri
from biaslab.tracking.published import published_links
from biaslab.tracking.relocate import follow_move
from biaslab.tracking.sqlite_store import refuse_to_alter

_HOST = "127.0.0.1"


def serve(tracking_uri: str | None, port: int) -> None:
    uri = resolve_uri(tracking_uri or last_configured_uri())
    if is_server(uri):
        print("The runs are on a server with its own UI. Open:")
        _print_addresses(uri.rstrip("/"), uri)
        return
    database = sqlite_file(uri)
    if database is not None and not database.is_file():
        raise UserError(
            f"There is no MLflow store at {database}. Start with `biaslab run`, "
            "or change to the folder where you ran it."
        )
    _require_free(port)
    if database is not None:
        try:
            refuse_to_alter(database)
            follow_move(uri)
        except sqlite3.Error as error:
            raise UserError(f"Cannot open {database}: {error}. Check --tracking-uri.") from None
    print("Starting MLflow's UI; Ctrl-C stops it. In a few seconds, open:")
    _print_addresses(f"http://{_HOST}:{port}", uri)
    # One worker and no job runners: MLflow's defaults take 16 processes and over 3 GB.
    environment = {
        "PYTHONWARNINGS": "ignore",
        **mlflow_environment(uri),
        "MLFLOW_BACKEND_STORE_URI": backend_uri(uri),  # Anyone can read a command line.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    options = ["--host", _HOST, "--port", str(port), "--workers", "1"]
    quiet = ["--uvicorn-opts", "--log-level warning"]
    command = [sys.executable, "-P", "-m", "mlflow", "server", *options, *quiet]
    os.execve(sys.executable, command, environment)


def _print_addresses(base: str, uri: str) -> None:
    for study, link in (published_links(uri) or {"MLflow": ""}).items():
        print(f"  {study}: {base}/{link}", flush=True)


def _require_free(port: int) -> None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((_HOST, port))
        except OSError as error:
            raise UserError(
                f"Cannot use port {port}: {error.strerror}. Choose another with --port."
            ) from None
