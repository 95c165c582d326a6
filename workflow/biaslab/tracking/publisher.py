"""Bring one MLflow experiment in line with a list of entries."""

import json
import math
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag, ViewType

from biaslab.tracking.entries import Entry
from biaslab.tracking.location import artifact_root
from biaslab.tracking.relocate import ROOT_TAG

_IDENTITY = "biaslab.identity"
_CONTENT = "biaslab.content"
_OWNER = "biaslab.store"
_PARENT = "mlflow.parentRunId"
_DESCRIPTION = "mlflow.note.content"
_LONGEST_DESCRIPTION = 7900


class Publisher:
    """`owner` names the results folder, so that people who share a server retire only their own."""

    def __init__(self, uri: str, name: str, description: str, owner: str) -> None:
        self._client, self._owner = MlflowClient(uri), owner
        self._experiment = self._open_experiment(name, description, artifact_root(uri))
        self._run_ids: dict[str, str] = {}
        self.added = 0

    def publish(self, entries: Iterable[Entry]) -> None:
        known = dict(self._known_runs())
        for entry in entries:
            run = known.pop(entry.identity, None)
            run_id, tags, active = run or (self._create(entry), {}, True)
            self._run_ids[entry.identity] = run_id
            if active:
                self._update(entry, run_id, tags)
        for run_id, tags, active in known.values():
            if active and tags.get(_OWNER) == self._owner and tags.get("current") != "false":
                self._client.set_tag(run_id, "current", "false")

    def _open_experiment(self, name: str, description: str, root: Path | None) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment is not None:
            if experiment.lifecycle_stage != "active":
                # A deleted experiment keeps its name, so it cannot be made anew.
                self._client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id
        tags = {_DESCRIPTION: description, "mlflow.experimentKind": "custom_model_development"}
        if root is None:
            return self._client.create_experiment(name, tags=tags)
        return self._client.create_experiment(
            name, (root / name).as_uri(), {**tags, ROOT_TAG: root.as_uri()}
        )

    def _known_runs(self) -> Iterator[tuple[str, tuple[str, dict[str, str], bool]]]:
        token = None
        while True:
            page = self._client.search_runs(
                [self._experiment], run_view_type=ViewType.ALL, page_token=token
            )
            for run in page:
                if _IDENTITY in run.data.tags:
                    tags = {**run.data.tags, "status": run.info.status}
                    active = run.info.lifecycle_stage == "active"
                    yield tags[_IDENTITY], (run.info.run_id, tags, active)
            if not (token := page.token):
                return

    def _create(self, entry: Entry) -> str:
        links = {role: self._run_ids[identity] for role, identity in entry.inputs.items()}
        description = entry.description + "".join(
            f"\n\nInput: [{role}](#/experiments/{self._experiment}/runs/{run_id})"
            for role, run_id in links.items()
        )
        tags = {
            **entry.tags,
            **{f"input.{role}": run_id for role, run_id in links.items()},
            "kind": entry.kind,
            _IDENTITY: entry.identity,
            "mlflow.source.name": "biaslab",
            "mlflow.source.type": "JOB",
        }
        if description:
            tags[_DESCRIPTION] = description.strip()[:_LONGEST_DESCRIPTION]
        for record in entry.records[:1]:
            tags |= {f"version.{name}": version for name, version in record["versions"].items()}
            tags["device"] = record.get("device", "")
            if record["git_commit"]:
                tags["mlflow.source.git.commit"] = record["git_commit"].removesuffix("-dirty")
                tags["uncommitted_edits"] = str(record["git_commit"].endswith("-dirty")).lower()
        self.added += 1
        run = self._client.create_run(self._experiment, _span(entry)[0], tags, entry.name)
        return run.info.run_id

    def _update(self, entry: Entry, run_id: str, tags: dict[str, str]) -> None:
        """Every step can be repeated, and the content tag comes last, so a cut-off run resumes."""
        if tags.get(_CONTENT) != entry.content:
            self._log_artifacts(entry, run_id)
        if _CONTENT not in tags:
            self._log_values(entry, run_id)
        if tags.get("status") != entry.status:
            self._client.set_terminated(run_id, entry.status, _span(entry)[1])
        wanted = {"current": "true", _OWNER: self._owner, _CONTENT: entry.content}
        if entry.parent:
            # A child that two configurations share sits under the current one.
            wanted[_PARENT] = self._run_ids[entry.parent]
        if changed := [RunTag(k, v) for k, v in wanted.items() if tags.get(k) != v]:
            self._client.log_batch(run_id, tags=changed)

    def _log_values(self, entry: Entry, run_id: str) -> None:
        points = [{"metric": name, "step": 0, "value": v} for name, v in entry.metrics.items()]
        for place, path in entry.artifacts.items():
            if place.endswith("/curves.parquet"):
                points += pq.read_table(path).to_pylist()
        timestamp = _span(entry)[1]
        metrics = [
            Metric(
                p["metric"], math.nan if p["value"] is None else p["value"], timestamp, p["step"]
            )
            for p in points
        ]
        params = [Param(name, str(value)) for name, value in entry.params.items()]
        self._client.log_batch(run_id, metrics, params)
        datasets = [
            Dataset(
                name=source["spec"]["name"],
                digest=source["digest"][:32],
                source_type="local",
                source=json.dumps({"uri": f"results/store/{source['spec']['folder']}"}),
            )
            for source in entry.datasets
        ]
        if datasets:
            self._client.log_inputs(run_id, [DatasetInput(dataset) for dataset in datasets])

    def _log_artifacts(self, entry: Entry, run_id: str) -> None:
        with tempfile.TemporaryDirectory() as staging:
            for place, path in entry.artifacts.items():
                target = Path(staging, place)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.symlink_to(path.resolve())
                if target.name == "scores.parquet":  # The UI can show CSV, but not Parquet.
                    pyarrow.csv.write_csv(pq.read_table(path), target.with_suffix(".csv"))
            self._client.log_artifacts(run_id, staging)


def _span(entry: Entry) -> tuple[int, int]:
    """Start and end in milliseconds. Parents take the present, which lists them first."""
    timings = [record["timings"] for record in entry.records]
    start = min((timing["started"] for timing in timings), default=time.time())
    seconds = sum(timing["finished"] - timing["started"] for timing in timings)
    return round(start * 1000), round((start + seconds) * 1000)
