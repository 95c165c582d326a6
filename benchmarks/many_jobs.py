"""Time a run with nothing to do, and publishing a little more, in a store of many jobs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any

from biaslab.extend import Experiment, Plan, Run, Settings, Study, Task, Trial
from biaslab.pipeline.plan.jobs import group_into_jobs
from biaslab.pipeline.runner.job import run_job
from biaslab.pipeline.store.planned import planned_runs

_ADDED = 20


class Many(Settings):
    trials: int = 1


def plan(config: Any) -> Plan:
    """A trial is a training job and an evaluation job."""
    scores = {}
    for number in range(config.many.trials):
        trial = Trial(f"part{number // 100}", "count", {"number": number}, 0)
        own: dict[str, Any] = {"study": "many", "name": trial.name, "job": f"n{number}"}
        own |= {"trial": trial, "entry": "benchmarks.many_jobs:note"}
        trained = Run(stage="train", **own)
        scores[trial.name] = Run(stage="evaluate", inputs={"model": trained}, **own)
    ends: dict[str, Any] = {"inputs": scores, "exports": {"note.csv": "many/note.csv"}}
    entry = "benchmarks.many_jobs:note"
    table = Run(study="many", stage="report", name="all", job="all", entry=entry, **ends)
    parts = {run.trial.experiment: Experiment("", {}) for run in scores.values() if run.trial}
    return Plan("Many jobs", parts, [table])


def note(task: Task) -> None:
    (task.folder / "note.csv").write_text("done\n")
    task.metrics["inputs"] = len(task.inputs)


STUDY = Study(Many, plan)


def _fill_store(trials: int) -> None:
    """In this process, since starting each job's own would take most of an hour."""
    from biaslab.workspace.planning import load_plans

    plans = {"many": load_plans({"many": {"trials": trials}})[1]["many"]}
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        for job in group_into_jobs(planned_runs(plans).values()).values():
            run_job(json.loads(json.dumps(job.order((), (), []))))


def _timed(what: str, *command: str) -> None:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
    print(f"{time.perf_counter() - started:7.1f} s  {what}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.many_jobs", description=__doc__)
    parser.add_argument("--jobs", type=int, default=5000)
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave it")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.keep or Path(temporary)).resolve()
        (package := folder / "many-0.dist-info").mkdir(parents=True)
        (package / "METADATA").write_text("Name: many\nVersion: 0\n")
        (package / "entry_points.txt").write_text(
            "[biaslab.studies]\nmany = benchmarks.many_jobs:STUDY\n"
        )
        root = Path(__file__).resolve().parents[1]
        sys.path.insert(0, str(folder))
        os.environ["PYTHONPATH"] = os.pathsep.join(map(str, [folder, root, root / "workflow"]))
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        with chdir(folder):
            for trials in (given.jobs // 2 - _ADDED, given.jobs // 2):
                _fill_store(trials)
                run = ("biaslab", "run", "many", "--config", f"many.trials={trials}")
                _timed(f"the report on {2 * trials:,} jobs", *run, "--omit-from", "track")
                _timed("publishing what is new", "biaslab.tracking.publish")
            _timed("a run that finds it published", *run)
            _timed("nothing to do", *run)
            _timed("status", "biaslab", "status")


if __name__ == "__main__":
    main()
