"""Group runs into the jobs that Snakemake schedules."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any

from biaslab.pipeline.paths import JOBS, LOGS, STORE

if TYPE_CHECKING:  # A compute node reads the Snakefile without pydantic.
    from biaslab.pipeline.plan.spec import Run

_MOST_NAMED = 6


def output(study: str, stage: str, name: str) -> str:
    """The file in which a job lists its runs. Their own paths hold keys, so they come and go."""
    return f"{JOBS.as_posix()}/{study}/{stage}/{name}.json"


def log(study: str, stage: str, name: str) -> str:
    return f"{LOGS.as_posix()}/{study}/{stage}/{name}.log"


@dataclass
class Job:
    """`upstream` has the outputs of the jobs that it waits for."""

    study: str
    stage: str
    name: str
    runs: list["Run"] = field(default_factory=list)
    upstream: list[str] = field(default_factory=list)

    @property
    def output(self) -> str:
        return output(self.study, self.stage, self.name)

    @property
    def rule(self) -> str:
        return f"{self.stage}_{self.study}"

    @property
    def listing(self) -> dict[str, Any]:
        """What its output holds."""
        runs = [
            {"name": run.name, "folder": (STORE / run.folder).as_posix()}
            | (dict(vars(run.trial)) if run.trial else {})
            for run in self.runs
        ]
        return {"rule": self.rule, "runs": runs}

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
            "listing": self.listing,
            "forced": [run.folder for run in self.runs if run.folder in forced],
            "outdated": [run.folder for run in self.runs if run.folder in outdated],
        }


def group_into_jobs(runs: Iterable["Run"], alone: Collection[str] = ()) -> dict[str, Job]:
    """Jobs by output. `runs` has each run once, after all that it needs, and jobs keep that order.

    So a run that two studies plan belongs to one job, for which both wait. Costly algorithms and
    those named `alone` get jobs of their own. So does what builds on them within a stage, or the
    job that they left would wait for itself.
    """
    jobs: dict[str, Job] = {}
    owners: dict[str, str] = {}
    apart: set[str] = set()
    for run in runs:
        name = run.job
        follows = any(each.folder in apart and each.stage == run.stage for each in run.needs)
        if run.algorithm and (run.costly or run.algorithm in alone or follows):
            name = f"{run.job}.{run.algorithm}"
            apart.add(run.folder)
        own = owners[run.folder] = output(run.study, run.stage, name)
        job = jobs.setdefault(own, Job(run.study, run.stage, name))
        job.runs.append(run)
        job.upstream += [owners[source.folder] for source in run.needs]
    for own, job in jobs.items():
        job.upstream = sorted(set(job.upstream) - {own})
    return jobs


def describe(runs: Collection["Run"]) -> str:
    """As in `erm, feat on cmnist_025, seeds 0-4`."""
    if not (trials := [run.trial for run in runs if run.trial]):
        return _some(run.name for run in runs)
    data = _some(str(trial.settings.get("data", trial.experiment)) for trial in trials)
    words = f"{_some(trial.method for trial in trials)} on {data}"
    seeds = sorted({trial.seed for trial in trials if trial.seed is not None})
    return f"{words}, seed{'s' * (len(seeds) > 1)} {_ranges(seeds)}" if seeds else words


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MOST_NAMED
    return ", ".join(distinct[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


def _ranges(numbers: list[int]) -> str:
    spans = ([n for _, n in span] for _, span in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)
