"""Addresses inside MLflow's UI, and the saved view that they open.

The UI starts in its GenAI mode, which hides runs, and its table loads only 100 at a time.
"""

import json
from collections.abc import Iterable
from urllib.parse import urlencode

_VIEW = "biaslab"
_TRAINING_MODE = "workflowType=machine_learning"


def saved_view(metrics: Iterable[str], now: int) -> dict[str, str]:
    """The experiment tag for a table of current runs, with whole names and the main metrics."""
    name = "attributes.`Run Name`"
    state = {
        "searchFilter": "tags.current = 'true'",
        "selectedColumns": [f"metrics.`{metric}`" for metric in metrics],
        "columnOrder": [name],
        "columnWidths": {name: 380},
    }
    view = {"name": "Current runs", "createdAt": now, "updatedAt": now, "state": json.dumps(state)}
    return {f"mlflow.sharedViewState.{_VIEW}": json.dumps(view)}


def runs_link(experiment: str) -> str:
    return f"#/experiments/{experiment}/runs?{_TRAINING_MODE}&viewStateShareKey={_VIEW}"


def run_link(experiment: str, run: str) -> str:
    return f"#/experiments/{experiment}/runs/{run}?{_TRAINING_MODE}"


def compare_link(experiment: str, runs: list[str]) -> str:
    lists = {"runs": runs, "experiments": [experiment]}
    query = urlencode({k: json.dumps(v, separators=(",", ":")) for k, v in lists.items()})
    return f"#/compare-runs?{query}&{_TRAINING_MODE}"
