"""Group runs into the jobs that Snakemake schedules."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from biaslab.pipeline.files import digest, write_json
from biaslab.pipeline.paths import LOGS, STATE
from biaslab.pipeline.spec import Run

ORDERS = STATE / "orders"


def receipt(study: str, stage: str, name: str) -> str:
    """The empty file that stands for a job in Snakemake's graph. Its real outputs are records."""
    return f"{STATE.as_posix()}/done/{study}/{stage}/{name}"


def log(study: str, stage: str, name: str) -> str:
    return f"{LOGS.as_posix()}/{study}/{stage}/{name}.log"


def receipt_of(run: Run) -> str:
    return receipt(run.study, run.stage, run.job)


@dataclass
class Job:
    study: str
    stage: str
    name: str
    runs: list[Run] = field(default_factory=list)

    @property
    def receipt(self) -> str:
        return receipt(self.study, self.stage, self.name)

    @property
    def upstream(self) -> list[str]:
        sources = {receipt_of(source) for run in self.runs for source in run.inputs.values()}
        return sorted(sources - {self.receipt})

    @property
    def order_file(self) -> Path:
        """Named after its runs, so that a job never picks up the order of another config."""
        runs = digest([run.folder for run in self.runs])[:8]
        return ORDERS / f"{self.study}.{self.stage}.{self.name}.{runs}.json"

    def write_order(self, forced: Collection[str]) -> None:
        job = {
            "study": self.study,
            "stage": self.stage,
            "name": self.name,
            "log": log(self.study, self.stage, self.name),
        }
        order = {
            "job": job,
            "runs": [run.spec for run in self.runs],
            "forced": [run.folder for run in self.runs if run.folder in forced],
        }
        write_json(self.order_file, order)


def group_into_jobs(runs: Iterable[Run]) -> dict[str, Job]:
    """Jobs by receipt. Runs keep their order, so inputs come before the runs that need them."""
    jobs: dict[str, Job] = {}
    for run in runs:
        jobs.setdefault(receipt_of(run), Job(run.study, run.stage, run.job)).runs.append(run)
    return jobs
