"""A private copy of the project, driven through real Snakemake."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml

from biaslab.studies.registry import STUDIES

ROOT = Path(__file__).parents[2]
SOURCES = ["Snakefile", "rules", "config", "profiles", "workflow", "environment.yml"]
SOURCES += ["pyproject.toml", "README.md", "LICENSE", ".gitignore"]
SMALL = {
    "seeds": [0, 1],
    "simplicity": {
        "experiments": ["slabs"],
        "snapshots": 3,
        "corruptions": {"gaussian": [4]},
        "subspace": {"pairs": 100, "max_rank": 2},
        "slabs": {"rows": 100, "width": 10, "steps": 30, "learning_rate": 1},
    },
}


class Project:
    def __init__(self, path):
        self.path = path
        self.results = path / "results"

    @classmethod
    def create(cls, path, studies=("simplicity",)):
        """Only these studies are registered, so that the default target stays small."""
        path.mkdir()
        for name in SOURCES:
            copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy2
            copy(ROOT / name, path / name)
        _keep_only(studies, path)
        (path / "small.yaml").write_text(yaml.safe_dump(SMALL))
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
            subprocess.run([*git, *command], cwd=path, check=True, capture_output=True)
        return cls(path)

    @property
    def commit(self):
        return subprocess.check_output(
            ["git", "rev-parse", "HEAD"], cwd=self.path, text=True
        ).strip()

    def copy_to(self, path):
        shutil.copytree(self.path, path)
        # Published files are read-only, except for root, and tests damage them.
        subprocess.run(["chmod", "-R", "u+w", path], check=True)
        return type(self)(path)

    def snakemake(self, *arguments, config=None, configfile="small.yaml", ok=True, env=None):
        command = [sys.executable, "-m", "snakemake", *arguments]
        command += ["--configfile", configfile] if configfile else []
        if config:
            command += [
                "--config",
                *(f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in config.items()),
            ]
        done = subprocess.run(command, cwd=self.path, capture_output=True, text=True, env=env)
        output = done.stdout + done.stderr
        assert (done.returncode == 0) == ok, output
        return output

    def biaslab(self, *arguments, status=0, env=None):
        environment = {**(env or os.environ), "PYTHONPATH": str(self.path / "workflow")}
        command = [sys.executable, "-m", "biaslab", *arguments]
        done = subprocess.run(
            command, cwd=self.path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status and "Traceback" not in done.stderr, (
            done.stderr + done.stdout
        )
        return done.stdout + done.stderr

    def build(self, *arguments, **options):
        """Run without publishing, and return the names of the runs computed, by stage."""
        before = self.record_times()
        self.snakemake(*arguments, "--omit-from", "track", **options)
        computed = {}
        for path, time in self.record_times().items():
            if before.get(path) != time:
                spec = json.loads(path.read_text())["spec"]
                computed.setdefault(spec["stage"], set()).add(spec["name"])
        return computed

    def scheduled(self, *arguments, **options):
        """The rules that a dry run would execute."""
        output = self.snakemake("--dry-run", *arguments, **options)
        return set(re.findall(r"^(\w+) +\d+$", output, re.MULTILINE)) - {"total", "all"}

    def edit(self, module, old, new):
        path = self.path / "workflow" / "biaslab" / module
        text = path.read_text()
        assert old in text
        path.write_text(text.replace(old, new, 1))

    def add_toy(self, name):
        """Register a copy of toy_study/. The first must be named `one`."""
        folder = self.path / "workflow" / "biaslab" / "studies" / name
        shutil.copytree(Path(__file__).with_name("toy_study"), folder)
        entry = f'"{name}": "biaslab.studies.{name}.plan:STUDY",'
        self.edit("studies/registry.py", "STUDIES = {", f"STUDIES = {{{entry}")
        with (self.path / "config" / "config.yaml").open("a") as config:
            config.write(f"\n{name}: {{datasets: [], guess: 1}}\n")

    def exports(self):
        files = [self.results / "report.html"]
        files += [path for study in STUDIES for path in (self.results / study).rglob("*.*")]
        return {path.relative_to(self.results).as_posix(): path.read_bytes() for path in files}

    def table(self, name, study="simplicity"):
        return pd.read_csv(self.results / study / f"{name}.csv")

    def stored(self, pattern):
        (path,) = (self.results / "store").glob(pattern)
        return path

    def record_times(self):
        records = self.results.glob("store/*/*/*/record.json")
        whole = (p for p in records if p.parts[-3] != "failed" and p.parts[-2][0] != ".")
        return {path: path.stat().st_mtime_ns for path in whole}


def _keep_only(studies, path):
    registry = path / "workflow/biaslab/studies/registry.py"
    for study in set(STUDIES) - set(studies):
        registry.write_text(re.sub(rf' *"{study}": .*\n', "", registry.read_text()))
        for config in path.glob("config/*.yaml"):
            config.write_text(re.sub(rf"(?m)^{study}:\n(?:(?: .*)?\n)*", "", config.read_text()))


def slabs(**settings):
    return {"simplicity": {"slabs": settings}}
