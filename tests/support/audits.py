"""Run an audit's planned stages in this process, and draw tables whose truth is known."""

import json
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from biaslab.audit._delivery import deliver
from biaslab.audit._launch import validated
from biaslab.audit._plan import plan_audits
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.plan.jobs import group_into_jobs
from biaslab.pipeline.runner.job import run_job


@dataclass(frozen=True)
class Finished:
    folder: Path
    stored: dict[str, Path]

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_bytes())

    @property
    def findings(self):
        return json.loads((self.stored["findings"] / "findings.json").read_bytes())

    @property
    def page(self):
        return (self.folder / "report.html").read_text(encoding="utf-8")


def plan(**options):
    config = SimpleNamespace(datasets={}, audits={"test": validated(options)}, device="cpu")
    return plan_audits(config)["audit_test"]


def audit(folder, frame=None, *, file="rows.csv", out="out", **options):
    """The same jobs that Snakemake would start, without the cost of starting them."""
    with chdir(folder):
        if frame is not None:
            frame.to_csv(file, index=False)
        runs = plan(file=str(file), **options).runs
        jobs = group_into_jobs(runs)
        for job in jobs.values():
            run_job(job.order((), (), []))
        deliver(STORE / runs[-1].folder, Path(out))
    return Finished(folder / out, {run.name: folder / STORE / run.folder for run in runs})


def shortcut_table(rows=1000, seed=0, *, copies=1, classes=2):
    """The label shifts `core` by 2 deviations, so Φ(1) = 84% is the best accuracy from it alone.

    Each `hint` column repeats the label in 95% of the rows, and by chance among the test rows.
    """
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    split = np.where(np.arange(rows) < 0.7 * rows, "train", "test")
    frame = pd.DataFrame({"core": 2 * y + rng.normal(size=rows), "noise": rng.normal(size=rows)})
    for name in ["hint", "second_hint"][:copies]:
        agrees = rng.random(rows) < np.where(split == "train", 0.95, 1 / classes)
        other = (y + rng.integers(1, classes, size=rows)) % classes
        frame[name] = np.array(["north", "south", "west"])[np.where(agrees, y, other)]
    return frame.round(4).assign(label=np.array(["no", "yes", "maybe"])[y], split=split)
