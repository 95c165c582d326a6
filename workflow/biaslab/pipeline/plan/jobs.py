"""Group runs into the jobs that Snakemake schedules."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from biaslab.pipeline.paths import LOGS, STATE

if TYPE_CHECKING:  # A compute node reads the Snakefile without pydantic.
    from biaslab.pipeline.plan.spec import Run


def receipt(study: str, stage: str, name: str) -> str:
    """The empty file that stands for a job in Snakemake's graph. Its real outputs are records."""
    return f"{STATE.as_posix()}/done/{study}/{stage}/{name}"


def log(study: str, stage: str, name: str) -> str:
    return f"{LOGS.as_posix()}/{study}/{stage}/{name}.log"


@dataclass
class Job:
    """`upstream` has the receipts of the jobs that it waits for."""

    study: str
    stage: str
    name: str
    runs: list["Run"] = field(default_factory=list)
    upstream: list[str] = field(default_factory=list)

    @property
    def receipt(self) -> str:
        return receipt(self.study, self.stage, self.name)

    @property
    def rule(self) -> str:
        return f"{self.stage}_{self.study}"

    def order(
        self, forced: Collection[str], outdated: Collection[str], needed_by: list[str]
    ) -> dict[str, Any]:
        job = {
            "study": self.study,
            "stage": self.stage,
            "name": self.name,
            "log": log(self.study, self.stage, self.name),
            "needed_by": needed_by,
        }
        return {
            "job": job,
            "runs": [run.spec for run in self.runs],
            "forced": [run.folder for run in self.runs if run.folder in forced],
            "outdated": [run.folder for run in self.runs if run.folder in outdated],
        }


def group_into_jobs(runs: Iterable["Run"]) -> dict[str, Job]:
    """Jobs by receipt. `runs` has each run once, after all that it needs, and jobs keep that order.

    So a run that two studies plan belongs to one job, for which both wait.
    """
    jobs: dict[str, Job] = {}
    owners: dict[str, str] = {}
    for run in runs:
        own = owners[run.folder] = receipt(run.study, run.stage, run.job)
        job = jobs.setdefault(own, Job(run.study, run.stage, run.job))
        job.runs.append(run)
        job.upstream += [owners[source.folder] for source in run.needs]
    for own, job in jobs.items():
        job.upstream = sorted(set(job.upstream) - {own})
    return jobs
