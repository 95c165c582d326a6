"""Drive drill_study/ through real Snakemake, and interfere with it."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from project import Project

SEEDS = (0, 1)
UNTRACKED = ("--omit-from", "track")


def totals(jobs="abc", seeds=SEEDS, size=100, factor=1):
    """What totals.csv must say: each seed's multiple of 0 + 1 + ... + (size - 1)."""
    return "".join(
        f"sums {job} seed={seed} total,{factor * (seed + 1) * size * (size - 1) // 2}\n"
        for job in jobs
        for seed in seeds
    )


def wait_for(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(pause)
    return found


class Drill(Project):
    @classmethod
    def create(cls, path, studies=()):
        drill = super().create(path, studies)
        folder = drill.path / "workflow/biaslab/studies/drill"
        shutil.copytree(Path(__file__).with_name("drill_study"), folder)
        entry = '"drill": "biaslab.studies.drill.plan:STUDY",'
        drill.edit("studies/registry.py", "STUDIES = {", f"STUDIES = {{{entry}")
        if not studies:
            (drill.path / "small.yaml").write_text(f"seeds: {list(SEEDS)}\n")
        (drill.path / "control").mkdir()
        return drill

    @property
    def totals(self):
        return (self.results / "drill/totals.csv").read_text()

    def control(self, name):
        return self.path / "control" / name

    def starts(self):
        """Job, seed, process and Slurm job of every start of a training run."""
        file = self.control("started")
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def await_start(self, job, seed):
        """The process that has reached this run."""
        found = wait_for(lambda: [s for s in self.starts() if s[:2] == [job, str(seed)]])
        return psutil.Process(int(found[-1][2]))

    @contextmanager
    def running(self, *arguments, prefix=(), env=None):
        """Snakemake in the background, in a process group of its own. `said()` is its output."""
        command = [*prefix, sys.executable, "-m", "snakemake", *arguments]
        log = self.path / f"run{time.monotonic_ns()}.log"
        with log.open("w") as file:
            run = subprocess.Popen(
                [*command, "--configfile", "small.yaml"],
                cwd=self.path,
                env=env,
                stdout=file,
                stderr=file,
                start_new_session=True,
                # A shell's background jobs, such as a CI run, hand down that SIGINT is ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
            )
        run.said = log.read_text
        try:
            yield run
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGTERM if prefix else signal.SIGKILL)
            run.wait()

    def assert_recovers(self, *arguments, expected=None, env=None):
        """A plain rerun gives the right numbers, recomputes nothing and leaves nothing behind."""
        for switch in [*self.control("").glob("*.hold"), *self.control("").glob("*.fail")]:
            switch.unlink()
        finished = self.record_times()
        self.snakemake(*arguments, env=env)
        assert self.totals == (expected or totals())
        assert finished.items() <= self.record_times().items()
        assert not [*self.results.glob("store/*/*/.*")]
