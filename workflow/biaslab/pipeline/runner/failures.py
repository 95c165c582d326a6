"""Keep a record and the log of each job that did not finish."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from biaslab.pipeline.lock import locked
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.runner import attempts, provenance
from biaslab.pipeline.runner.attempts import Attempt
from biaslab.pipeline.store import records as store
from biaslab.pipeline.store.modes import denied_by


def collect(job: str = "") -> list[str]:
    """Store the attempts that have died, of one job or of all, and give their causes.

    A job that outlived the run that started it is left to finish.
    """
    causes = []
    for attempt in attempts.marked(job):
        if not attempt.is_running():
            with locked(attempt.lock, wait=False) as is_free:
                # A job that has written its cause is only exiting.
                if (is_free or attempt.cause) and attempt in attempts.marked(attempt.job):
                    causes.append(keep(attempt))
    return causes


def keep(attempt: Attempt) -> str:
    """Move a dead attempt from its marker into the store. Returns its cause."""
    cause = attempt.find_cause()
    for folder in attempt.runs:
        store.remove_drafts(folder)
    for study in attempt.studies:
        _record(attempt, cause, attempt.failure_folder(study))
    attempt.marker.unlink(missing_ok=True)
    return cause


def stored(study: str = "*") -> list[str]:
    """The folders of a study's failures, relative to the store."""
    records = STORE.glob(f"{study}/failed/[!.]*/record.json")
    return sorted(record.parent.relative_to(STORE).as_posix() for record in records)


def cause_of(record: Mapping[str, Any]) -> str:
    return str(record["notes"].get("cause", "error"))


def last_lines(log: Path, count: int) -> list[str]:
    lines = log.read_text(errors="replace").splitlines() if log.is_file() else []
    return [line[:300] for line in lines[-count:]]


def _record(attempt: Attempt, cause: str, folder: str) -> None:
    draft, log, finished = store.new_draft(folder), Path(attempt.log), attempt.started
    try:
        if log.is_file():
            shutil.copyfile(log, draft / "job.log")
            finished = max(finished, log.stat().st_mtime)
        store.commit(
            draft,
            folder,
            metrics={},
            notes={"cause": cause},
            denied=denied_by(log),
            job={key: getattr(attempt, key) for key in ("study", "stage", "name", "runs")},
            input_digests={},
            timings={"started": attempt.started, "finished": finished},
            versions=provenance.versions(),
            git_commit=provenance.git_commit(),
        )
        store.stamp_as_whole(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
