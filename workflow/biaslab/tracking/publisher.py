"""Bring one MLflow experiment in line with a list of entries."""

import json
import math
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import pyarrow.csv
import pyarrow.parquet as pq
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag, ViewType

from biaslab.pipeline.files import digest
from biaslab.pipeline.paths import STORE
from biaslab.tracking import links
from biaslab.tracking.entries import Entry
from biaslab.tracking.location import artifact_root
from biaslab.tracking.relocate import ROOT_TAG

_IDENTITY = "biaslab.identity"
_CONTENT = "biaslab.content"
_OWNER = "biaslab.store"
_PARENT = "mlflow.parentRunId"
_DESCRIPTION = "mlflow.note.content"
_WRITTEN = "biaslab.description"
_LONGEST_TAG = 8000
_LARGEST_COPY = 40_000_000  # bytes


@dataclass
class _Published:
    id: str
    tags: dict[str, str] = field(default_factory=dict)
    status: str = "RUNNING"
    deleted: bool = False
    folder: Path | None = None

    @property
    def lost_artifacts(self) -> bool:
        return self.folder is not None and not self.folder.exists()


class Publisher:
    """`owner` names the results folder, so that people who share a server retire only their own."""

    def __init__(self, uri: str, name: str, study: Mapping[str, Any], owner: str) -> None:
        self._client, self._owner = MlflowClient(uri), owner
        self.experiment = self._open_experiment(name, study, artifact_root(uri))
        self._run_ids: dict[str, str] = {}

    def publish(self, entries: Sequence[Entry]) -> int:
        """Returns the number of runs added. A run that a user deleted stays deleted."""
        known, added = dict(self._known_runs()), 0
        # Every run gets its id first, because parents and children link to each other.
        for entry in entries:
            if entry.identity not in known:
                known[entry.identity], added = self._create(entry), added + 1
            self._run_ids[entry.identity] = known[entry.identity].id
        for entry in entries:
            if not (run := known.pop(entry.identity)).deleted:
                self._update(entry, run)
        for run in known.values():
            if not run.deleted and run.tags.get(_OWNER) == self._owner:
                self._set_tags(run, {"current": "false"})
        return added

    def _open_experiment(self, name: str, study: Mapping[str, Any], root: Path | None) -> str:
        existing = self._client.get_experiment_by_name(name)
        if existing is not None:
            if existing.lifecycle_stage != "active":
                # A deleted experiment keeps its name, so it cannot be made anew.
                self._client.restore_experiment(existing.experiment_id)
            experiment, tags = existing.experiment_id, existing.tags
        else:
            tags = {"mlflow.experimentKind": "custom_model_development"}
            tags |= {ROOT_TAG: root.as_uri()} if root else {}
            location = (root / name).as_uri() if root else None
            experiment = self._client.create_experiment(name, location, tags)
        guidance = {
            _DESCRIPTION: f"{study['title']}. [Show the runs]({links.runs_link(experiment)})",
            **links.saved_view(study["headlines"], round(time.time() * 1000)),
        }
        for key in guidance.keys() - tags.keys():
            self._client.set_experiment_tag(experiment, key, guidance[key])
        return str(experiment)

    def _known_runs(self) -> Iterator[tuple[str, _Published]]:
        token = None
        while True:
            page = self._client.search_runs(
                [self.experiment], run_view_type=ViewType.ALL, page_token=token
            )
            for run in page:
                info, tags = run.info, run.data.tags
                if _IDENTITY in tags:
                    deleted = info.lifecycle_stage != "active"
                    folder = _local_folder(info.artifact_uri)
                    yield (
                        tags[_IDENTITY],
                        _Published(info.run_id, tags, info.status, deleted, folder),
                    )
            if not (token := page.token):
                return

    def _create(self, entry: Entry) -> _Published:
        tags = {
            **entry.tags,
            "kind": entry.kind,
            _IDENTITY: entry.identity,
            "mlflow.source.name": "biaslab",
            "mlflow.source.type": "JOB",
        }
        run = self._client.create_run(self.experiment, _span(entry)[0], tags, entry.name)
        return _Published(run.info.run_id, folder=_local_folder(run.info.artifact_uri))

    def _update(self, entry: Entry, run: _Published) -> None:
        """Every step can be repeated, and the content tag comes last, so a cut-off run resumes."""
        tags = {"current": str(entry.current).lower(), _OWNER: self._owner, _CONTENT: entry.content}
        tags |= {f"input.{role}": self._run_ids[source] for role, source in entry.inputs.items()}
        if run.lost_artifacts or run.tags.get(_CONTENT) != entry.content:
            self._log_artifacts(entry, run)
        if _CONTENT not in run.tags:
            self._log_values(entry, run.id)
        # A description that a user has edited is theirs.
        if run.tags.get(_WRITTEN, digest("")) == digest(run.tags.get(_DESCRIPTION, "")):
            text = self._description(entry)
            tags |= {_DESCRIPTION: text, _WRITTEN: digest(text)}
        if run.status != entry.status:
            self._client.set_terminated(run.id, entry.status, _span(entry)[1])
        if entry.parent:
            # A child that two configurations share sits under the current one.
            tags[_PARENT] = self._run_ids[entry.parent]
        self._set_tags(run, tags)

    def _set_tags(self, run: _Published, tags: Mapping[str, str]) -> None:
        if changed := [RunTag(k, v) for k, v in tags.items() if run.tags.get(k) != v]:
            self._client.log_batch(run.id, tags=changed)

    def _description(self, entry: Entry) -> str:
        lists = {
            "Inputs": {
                role: links.run_link(self.experiment, self._run_ids[source])
                for role, source in entry.inputs.items()
            },
            "Compare the seeds of": {
                group: links.compare_link(self.experiment, [self._run_ids[c] for c in children])
                for group, children in entry.groups.items()
                if len(children) > 1
            },
        }
        text = entry.description
        for title, targets in lists.items():
            text += f"\n\n{title}: " if targets else ""
            text += " · ".join(f"[{name}]({target})" for name, target in targets.items())
        return text.strip() if len(text) < _LONGEST_TAG else text[:_LONGEST_TAG].rsplit(" · ", 1)[0]

    def _log_values(self, entry: Entry, run_id: str) -> None:
        points: list[dict[str, Any]] = [
            {"metric": name, "step": 0, "value": value} for name, value in entry.metrics.items()
        ]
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
                source=json.dumps({"uri": (STORE / source["spec"]["folder"]).as_posix()}),
            )
            for source in entry.datasets
        ]
        if datasets:
            self._client.log_inputs(run_id, [DatasetInput(dataset) for dataset in datasets])

    def _log_artifacts(self, entry: Entry, run: _Published) -> None:
        if run.folder is not None:  # The client would first read the whole run back.
            _place_artifacts(entry, run.folder, shutil.copyfile)
            return
        with tempfile.TemporaryDirectory() as staging:
            _place_artifacts(entry, Path(staging), os.symlink)
            self._client.log_artifacts(run.id, staging)


def _place_artifacts(entry: Entry, folder: Path, put: Callable[[Path, Path], object]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for place, path in entry.artifacts.items():
        target = folder / place
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.stat().st_size > _LARGEST_COPY and not entry.copies_all:
            pointer = target.with_name(f"{target.name}.where.txt")
            pointer.write_text(f"Too large to copy. It is at {path.as_posix()}\n", encoding="utf-8")
            continue
        put(path.resolve(), target)
        if target.name == "scores.parquet":  # The UI can show CSV, but not Parquet.
            pyarrow.csv.write_csv(pq.read_table(path), target.with_suffix(".csv"))


def _local_folder(artifact_uri: str) -> Path | None:
    place = urlparse(artifact_uri)
    return Path(unquote(place.path)) if place.scheme == "file" else None


def _span(entry: Entry) -> tuple[int, int]:
    """Start and end in milliseconds. Summaries take the present, which lists them first."""
    start = min((timing["started"] for timing in entry.timings), default=time.time())
    seconds = sum(timing["finished"] - timing["started"] for timing in entry.timings)
    return round(start * 1000), round((start + seconds) * 1000)
