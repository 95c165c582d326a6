"""Bring one MLflow experiment in line with a list of entries."""

import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlflow.entities import ViewType
from mlflow.exceptions import MlflowException

from biaslab.pipeline.files import digest
from biaslab.tracking import links
from biaslab.tracking.contents import log_artifacts, log_values, span
from biaslab.tracking.entries import Entry
from biaslab.tracking.keys import mlflow_key
from biaslab.tracking.live import is_open
from biaslab.tracking.published import SENTINEL
from biaslab.tracking.tags import DESCRIPTION, IDENTITY, OWNER, SOURCE_TAGS
from biaslab.tracking.writers import Writer, local_folder

_CONTENT = "biaslab.content"
_PARENT = "mlflow.parentRunId"
_WRITTEN = "biaslab.description"
_LONGEST_TAG = 8000
# Asking for one run costs about as much as listing this many.
_LISTED_PER_LOOKUP = 5


@dataclass
class _Published:
    id: str
    tags: dict[str, str] = field(default_factory=dict)
    status: str = "RUNNING"
    deleted: bool = False
    folder: Path | None = None


class Publisher:
    """`memory` is what the last one left. With it, only new and changed runs cost a call.

    It sees only the runs of `owner`, so another folder's are left alone even where they are equal.
    """

    def __init__(self, writer: Writer, owner: str, memory: Mapping[str, Any]) -> None:
        self._writer, self._owner = writer, owner
        self._client, self._experiment = writer.client, writer.experiment
        self._seen: dict[str, list[str]] = memory["runs"] if self._is_intact(memory) else {}
        self._run_ids = {identity: run_id for identity, (run_id, _, _) in self._seen.items()}
        self._doubts_artifacts = not self._seen
        self.memory: dict[str, Any] = {}

    def publish(self, entries: Sequence[Entry]) -> int:
        """Returns the number of runs added. A run that a user deleted stays deleted."""
        due = [entry for entry in entries if not self._is_as_left(entry)]
        wanted = {entry.identity for entry in entries}
        known = self._find({entry.identity for entry in due} | (self._seen.keys() - wanted))
        new = [entry for entry in due if entry.identity not in known]
        # Every run gets its id first, because parents and children link to each other.
        known |= {entry.identity: self._create(entry) for entry in new}
        self._writer.flush()
        self._run_ids |= {identity: run.id for identity, run in known.items()}
        for entry in due:
            run = known[entry.identity]
            if not run.deleted:
                self._update(entry, run)
            folder = "" if run.deleted else str(run.folder or "")
            self._seen[entry.identity] = [run.id, entry.state, folder]
        for identity in known.keys() - wanted:
            self._retire(known[identity])
        self._writer.flush()
        with_files = [self._run_ids[entry.identity] for entry in entries if entry.artifacts]
        self.memory = {
            "runs": {identity: self._seen[identity] for identity in wanted},
            "owner": self._owner,
            SENTINEL: with_files[-1] if with_files else None,
        }
        return len(new)

    def _is_intact(self, memory: Mapping[str, Any]) -> bool:
        """A store that was replaced or lost its artifacts has lost those of the sentinel run."""
        if memory.get("owner") != self._owner:
            return False
        try:
            return bool(memory.get(SENTINEL) and self._client.list_artifacts(memory[SENTINEL]))
        except MlflowException:
            return False

    def _is_as_left(self, entry: Entry) -> bool:
        _, state, folder = self._seen.get(entry.identity, ("", "", ""))
        return state == entry.state and (not folder or os.path.isdir(folder))  # noqa: PTH112

    def _find(self, identities: Collection[str]) -> dict[str, _Published]:
        """These runs, as far as they exist. Where that is cheaper, all others too."""
        if len(identities) * _LISTED_PER_LOOKUP >= len(self._seen):
            return dict(self._search())
        queries = (f"tags.`{IDENTITY}` = '{identity}'" for identity in identities)
        return {identity: run for query in queries for identity, run in self._search(query)}

    def _search(self, *conditions: str) -> Iterator[tuple[str, _Published]]:
        query, token = " and ".join([f"tags.`{OWNER}` = '{self._owner}'", *conditions]), None
        while True:
            page = self._client.search_runs(
                [self._experiment], query, ViewType.ALL, page_token=token
            )
            for run in page:
                info, tags = run.info, run.data.tags
                if IDENTITY in tags:
                    deleted = info.lifecycle_stage != "active"
                    folder = local_folder(info.artifact_uri)
                    yield (
                        tags[IDENTITY],
                        _Published(info.run_id, tags, info.status, deleted, folder),
                    )
            if not (token := page.token):
                return

    def _create(self, entry: Entry) -> _Published:
        tags = {**entry.tags, "kind": entry.kind, **SOURCE_TAGS}
        tags |= {IDENTITY: entry.identity, OWNER: self._owner}
        run_id, folder = self._writer.create(entry.name, span(entry)[0], tags)
        return _Published(run_id, tags, folder=folder)

    def _update(self, entry: Entry, run: _Published) -> None:
        """Every step can be repeated, and the content tag comes last, so a cut-off run resumes."""
        tags = {"current": str(entry.current).lower(), _CONTENT: entry.copied}
        tags |= {f"input.{role}": self._run_ids[source] for role, source in entry.inputs.items()}
        if run.tags.get("kind") == "live":
            tags |= {**entry.tags, "kind": entry.kind, "mlflow.runName": entry.name}
        if run.tags.get(_CONTENT) != entry.copied or self._lost_artifacts(entry, run):
            log_artifacts(self._writer, entry, run.id, run.folder)
        if _CONTENT not in run.tags:
            log_values(self._writer, entry, run.id)
        # A description that a user has edited is theirs.
        if run.tags.get(_WRITTEN, digest("")) == digest(run.tags.get(DESCRIPTION, "")):
            text = self._description(entry)
            tags |= {DESCRIPTION: text, _WRITTEN: digest(text)}
        if run.status != entry.status:
            self._writer.terminate(run.id, entry.status, span(entry)[1])
        if entry.parent:
            # A child that two configurations share sits under the current one.
            tags[_PARENT] = self._run_ids[entry.parent]
        self._set_tags(run, tags)

    def _lost_artifacts(self, entry: Entry, run: _Published) -> bool:
        if run.folder is not None:
            return not run.folder.exists()
        is_in_doubt = self._doubts_artifacts and bool(entry.artifacts)
        return is_in_doubt and not self._client.list_artifacts(run.id)

    def _retire(self, run: _Published) -> None:
        if run.deleted or is_open(run.id):
            return
        self._set_tags(run, {"current": "false"})
        if run.status == "RUNNING":
            self._writer.terminate(run.id, "KILLED", round(time.time() * 1000))

    def _set_tags(self, run: _Published, tags: Mapping[str, str]) -> None:
        named = {mlflow_key(key): value for key, value in tags.items()}
        if changed := {key: value for key, value in named.items() if run.tags.get(key) != value}:
            self._writer.set_tags(run.id, changed)

    def _description(self, entry: Entry) -> str:
        lists = {
            "Inputs": {
                role: links.run_link(self._experiment, self._run_ids[source])
                for role, source in entry.inputs.items()
            },
            "Compare the seeds of": {
                group: links.compare_link(self._experiment, [self._run_ids[c] for c in children])
                for group, children in entry.groups.items()
                if len(children) > 1
            },
        }
        text = entry.description
        for title, targets in lists.items():
            text += f"\n\n{title}: " if targets else ""
            text += " · ".join(f"[{name}]({target})" for name, target in targets.items())
        return text.strip() if len(text) < _LONGEST_TAG else text[:_LONGEST_TAG].rsplit(" · ", 1)[0]
