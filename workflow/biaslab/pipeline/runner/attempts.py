"""What a job leaves while it works, so that others can tell whether it lives, and how it ended.

Its lock is held while it runs. Its marker stays unless it succeeds or is interrupted, so even a
job that is killed outright is noticed. Its journal has the points of its curves, and its end.
"""

import json
import os
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from biaslab.pipeline.disk import is_disk_full
from biaslab.pipeline.files import read_json, write_json
from biaslab.pipeline.lock import is_held
from biaslab.pipeline.paths import STATE
from biaslab.pipeline.runner.devices import is_out_of_gpu_memory
from biaslab.pipeline.snakemake import slurm

_MARKERS = STATE / "running"
_JOURNALS = STATE / "journals"
_SLURM_CAUSES = {
    "TIMEOUT": "time",
    "OUT_OF_MEMORY": "memory",
    "CANCELLED": "cancelled",
    "DEADLINE": "cancelled",
    "NODE_FAIL": "system",
    "BOOT_FAIL": "system",
    **dict.fromkeys(("PREEMPTED", "REQUEUED", "PENDING"), "preempted"),
}

CAUSES = {
    "error": "It stopped with an error",
    "system": "The machine or its files failed it",
    "disk": "The disk is full",
    "memory": "It ran out of memory",
    "gpu_memory": "It ran out of memory on the GPU",
    "preempted": "It was preempted",
    "crash": "A library crashed",
    "time": "It ran out of time",
    "cancelled": "It was cancelled",
    "unstarted": "It ended before it began its work",
    "killed": "It was killed, as happens when memory runs out",
}


@dataclass
class Attempt:
    """One start of a job. `runs` are the folders that it is at, and `cause` is a key of CAUSES."""

    study: str
    stage: str
    name: str
    log: str
    needed_by: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)
    started: float = field(default_factory=time.time)
    host: str = field(default_factory=socket.gethostname)
    slurm_job: str | None = None
    cause: str | None = None

    @property
    def job(self) -> str:
        return job_id(self.study, self.stage, self.name)

    @property
    def marker(self) -> Path:
        return _MARKERS / f"{self.job}.json"

    @property
    def lock(self) -> Path:
        return self.marker.with_suffix(".lock")

    @property
    def journal(self) -> Path:
        return _JOURNALS / f"{self.job}.{round(self.started * 1000)}.jsonl"

    @property
    def studies(self) -> list[str]:
        """A shared job shows in each study that waits for it."""
        return self.needed_by or [self.study]

    def failure_folder(self, study: str) -> str:
        return f"{study}/failed/{self.stage}-{self.name}-{round(self.started * 1000)}"

    def is_running(self) -> bool:
        if self.cause or (read_json(self.marker) or {}).get("started") != self.started:
            return False
        if is_held(self.lock):
            return True
        # Some cluster file systems keep locks within one node.
        is_elsewhere = self.host != socket.gethostname()
        return is_elsewhere and self._slurm_state() in slurm.ACTIVE

    def find_cause(self) -> str:
        if cause := self.cause or _SLURM_CAUSES.get(self._slurm_state() or ""):
            return cause
        log = Path(self.log)
        return "crash" if log.is_file() and b"Fatal Python error" in log.read_bytes() else "killed"

    def begin(self, runs: list[str]) -> None:
        self.runs = runs
        write_json(self.marker, asdict(self))

    def note(self, **line: Any) -> None:
        with suppress(OSError):  # A full disk is for the run's own files to report.
            _JOURNALS.mkdir(parents=True, exist_ok=True)
            with self.journal.open("a", encoding="utf-8") as file:
                file.write(json.dumps({**line, "time": time.time()}) + "\n")

    def read_journal(self, offset: int) -> tuple[list[dict[str, Any]], int]:
        """The whole lines from a byte offset on, and the offset after them."""
        lines = []
        with suppress(OSError, ValueError), self.journal.open("rb") as file:
            file.seek(offset)
            for line in file:
                if line.endswith(b"\n"):
                    offset += len(line)
                    lines.append(json.loads(line))
        return lines, offset

    def _slurm_state(self) -> str | None:
        return slurm.job_state(self.slurm_job) if self.slurm_job else None


def job_id(study: str, stage: str, name: str) -> str:
    return f"{study}.{stage}.{name}"


def new_attempt(job: Mapping[str, Any]) -> Attempt:
    return Attempt(**job, slurm_job=os.environ.get("SLURM_JOB_ID"))


def marked(job: str = "") -> list[Attempt]:
    """The attempts that are running or have failed: all of them, or that of one job."""
    markers = [_MARKERS / f"{job}.json"] if job else sorted(_MARKERS.glob("*.json"))
    return [Attempt(**found) for marker in markers if (found := read_json(marker))]


def remove_old_journals() -> None:
    for journal in set(_JOURNALS.glob("*")) - {attempt.journal for attempt in marked()}:
        journal.unlink(missing_ok=True)


@contextmanager
def recorded(attempt: Attempt) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        attempt.note(end="KILLED")
        attempt.marker.unlink(missing_ok=True)
        raise SystemExit("Interrupted.") from None
    except Exception as error:
        attempt.note(end="FAILED")
        attempt.cause = cause_of(error)
        with suppress(OSError):
            attempt.begin(attempt.runs)
        raise
    attempt.note(end="FINISHED")
    attempt.marker.unlink(missing_ok=True)


def cause_of(error: Exception) -> str:
    if is_disk_full(error):
        return "disk"
    if is_out_of_gpu_memory(error.__cause__):
        return "gpu_memory"
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return "memory"
    return "system" if isinstance(error, OSError) or "CUDA error" in str(error) else "error"
