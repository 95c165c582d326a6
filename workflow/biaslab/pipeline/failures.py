"""Keep a record and the log of each job that did not finish.

A job leaves a marker while it runs, so even one that is killed outright is noticed.
"""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from biaslab.pipeline import provenance, store
from biaslab.pipeline.files import read_json, write_json
from biaslab.pipeline.paths import STATE, STORE

_MARKERS = STATE / "running"


@contextmanager
def attempt(job: dict[str, Any], folders: list[str]) -> Iterator[None]:
    """Mark the job as at work on the runs in `folders`."""
    marker = _MARKERS / f"{job['study']}.{job['stage']}.{job['name']}.json"
    write_json(marker, {**job, "runs": folders, "started": time.time()})
    try:
        yield
    except KeyboardInterrupt:
        marker.unlink()
        raise SystemExit("Interrupted.") from None
    marker.unlink()


def collect() -> int:
    """Move leftover markers into the store, and count them. Call it only while no job runs."""
    markers = sorted(_MARKERS.glob("*.json"))
    for marker in markers:
        job = read_json(marker)
        if job is not None:
            for folder in job["runs"]:
                store.remove_drafts(folder)
            started, log = job.pop("started"), Path(job.pop("log"))
            # A shared job's failure shows in each study that waited for it.
            for study in job.pop("needed_by", None) or [job["study"]]:
                _record(job, study, started, log)
        marker.unlink()
    return len(markers)


def stored(study: str) -> list[str]:
    """The folders of a study's failures, relative to the store."""
    records = (STORE / study / "failed").glob("[!.]*/record.json")
    return sorted(record.parent.relative_to(STORE).as_posix() for record in records)


def _record(job: dict[str, Any], study: str, started: float, log: Path) -> None:
    folder = f"{study}/failed/{job['stage']}-{job['name']}-{round(started * 1000)}"
    draft = store.new_draft(folder)
    finished = started
    if log.is_file():
        shutil.copyfile(log, draft / "job.log")
        finished = max(started, log.stat().st_mtime)
    store.commit(
        draft,
        folder,
        metrics={},
        notes={},
        job=job,
        input_digests={},
        timings={"started": started, "finished": finished},
        versions=provenance.versions(),
        git_commit=provenance.git_commit(),
    )
