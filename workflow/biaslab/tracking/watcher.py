"""Show long jobs in MLflow: `python -m biaslab.tracking.watcher SECONDS`.

It runs beside Snakemake until its standard input closes and no job that it shows is left. It
imports MLflow only once a job has run for SECONDS, and no failure of it touches a job.
"""

import os
import select
import sys
import time
from functools import cache
from typing import TYPE_CHECKING

from biaslab.pipeline.files import read_json
from biaslab.pipeline.garbage import collect_rarely
from biaslab.tracking import live
from biaslab.tracking.access import mlflow_environment
from biaslab.tracking.location import resolve_uri
from biaslab.tracking.manifest import MANIFEST, Manifest
from biaslab.tracking.sharing import sole_writer

if TYPE_CHECKING:
    from mlflow import MlflowClient

# Seconds.
_BETWEEN_UPDATES = 2
_AFTER_AN_ERROR = 20
# The rule `track` waits for this process's lock, so a dead server must not hold it for long.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "5", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}


def watch(manifest: Manifest, after: float) -> None:
    uri = resolve_uri(manifest["tracking_uri"])
    has_parent, pause = True, _BETWEEN_UPDATES
    while has_parent or live.has_open_runs(uri):
        if has_parent:
            has_parent = not select.select([sys.stdin], [], [], pause)[0]
        else:
            time.sleep(pause)
        due = live.long_attempts(after) if has_parent else []
        try:
            if due or live.has_open_runs(uri):
                with sole_writer(uri):
                    live.open_runs(_client(uri), uri, manifest, due)
                    live.update_runs(_client(uri), uri)
            pause = _BETWEEN_UPDATES
        except Exception as error:  # Each of MLflow's back ends raises its own kinds.
            print(f"Could not show live runs at {uri}: {error}", flush=True)
            if not has_parent:
                return  # The next publishing closes them.
            pause = _AFTER_AN_ERROR


@cache
def _client(uri: str) -> "MlflowClient":
    os.environ.update(mlflow_environment(uri) | _IMPATIENT)
    from biaslab.tracking.experiments import open_client

    return open_client(uri)


if __name__ == "__main__":
    collect_rarely()
    watch(read_json(MANIFEST), float(sys.argv[1]))
