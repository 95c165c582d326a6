"""The examples of docs/extending.md, and the package in examples/ that they use."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import yaml
from drills import totals
from mlflow import MlflowClient
from project import ROOT, SMALL

pytestmark = pytest.mark.slow

GUIDE = (ROOT / "docs/extending.md").read_text()
COMMANDS = [line for line in GUIDE.splitlines() if re.match("biaslab run|snakemake ", line)][1:]
TINY = {
    **SMALL,
    "features": {
        "experiments": ["groups"],
        "data": {"cmnist_01": None},
        "width": 4,
        "groups": {"steps": 2, "every": 1},
    },
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The package, built and unpacked, and a function that runs commands beside it."""
    top = tmp_path_factory.mktemp("lab")
    shutil.copytree(ROOT / "examples/mylab", top, dirs_exist_ok=True)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=top, check=True)
    with zipfile.ZipFile(next(top.glob("dist/*.whl"))) as wheel:
        wheel.extractall(top / "site")
    (top / "mylab").rename(top / "source")
    (top / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    search_path = os.pathsep.join([str(top / "site"), str(ROOT / "workflow")])

    def run(command, *more, ok=True):
        done = subprocess.run(
            [sys.executable, "-m", *shlex.split(command), *more],
            cwd=top,
            env={**os.environ, "PYTHONPATH": search_path},
            capture_output=True,
            text=True,
        )
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return done.stdout + done.stderr

    run.top = top
    return run


@pytest.fixture(scope="module")
def results(lab):
    """The guide's three `biaslab run` commands as one, at a toy size."""
    words = [shlex.split(command) for command in COMMANDS[:3]]
    targets, settings = [each[2] for each in words], [s for each in words for s in each[4:]]
    lab("biaslab run", *targets, "--configfile", "tiny.yaml", "--config", *settings)
    return lab.top / "results"


def trials(results, study):
    client = MlflowClient(f"sqlite:///{results}/mlflow.db")
    experiment = client.get_experiment_by_name(study).experiment_id
    return client.search_runs([experiment], "tags.kind = 'trial' and tags.current = 'true'")


def test_a_method_is_trained_with_its_options_tracked_and_reported(results):
    runs = trials(results, "simplicity")
    ours = [run for run in runs if run.data.params["method"] == "small_logits"]
    assert len(ours) == 6 and {run.data.params["options.strength"] for run in ours} == {"0.2"}
    # No margin u brings ln(1 + exp(−u)) + 0.2·u² under this.
    assert all(run.data.metrics["train_loss"] > 0.4994 for run in ours)
    assert "small_logits" in (results / "simplicity/figures/slabs_shuffled.csv").read_text()


def test_a_group_method_is_too(results):
    assert "decayed_rwg" in {run.data.params["method"] for run in trials(results, "features")}
    assert (results / "report.html").read_text().count(">decayed_rwg<") >= 3


def test_a_study_gets_its_claims_figure_and_runs(results):
    gaps = pd.read_csv(results / "min_norm/metrics.csv").query("scale == 0.5")["value"]
    # The start's part in the 40 directions that no row sees.
    assert gaps.to_numpy() == pytest.approx(0.5 * np.sqrt(40), rel=0.3)
    assert list(pd.read_csv(results / "min_norm/claims.csv")["verdict"]) == ["holds"]
    assert "Only a start at zero ends" in (results / "report.html").read_text()
    assert len(trials(results, "min_norm")) == 4


def test_an_edit_to_the_package_reruns_only_what_it_touches(lab, results):
    path = lab.top / "site/mylab/evaluate.py"
    path.write_text((text := path.read_text()).replace("pinv", "inv"))
    stale = lab("biaslab status").partition("\nStale\n")[2].partition("\nJobs")[0]
    path.write_text(text)
    assert set(re.findall(r"(?m)^  (\w+) ", stale)) == {
        "evaluate_min_norm",
        "figure_min_norm",
        "report_min_norm",
        "report_all_studies",
    }
    assert "module mylab.evaluate" in stale


def test_another_workflow_uses_it_as_a_module(lab, results):
    said = lab(COMMANDS[3])
    assert (lab.top / "verdicts.txt").read_text() == "1\n"
    assert "lab_train_min_norm all: 7 of 9 runs" in said and "_simplicity" not in said
    assert len(trials(results, "min_norm")) == 9
    assert "Nothing to be done" in lab(COMMANDS[3])
    without_hooks = COMMANDS[3].replace("2]", "9]") + " --no-hooks --show-failed-logs"
    assert "call its on_start()" in lab(without_hooks, ok=False)


def test_a_module_works_with_no_hooks_as_the_catalog_deploys_it(drill):
    (drill.path / "elsewhere").mkdir()
    (drill.path / "elsewhere/Snakefile").write_text(
        'module biaslab:\n    snakefile: "../workflow/Snakefile"\n    config: config\n'
        "use rule * from biaslab\n"
    )
    drill.snakemake("--snakefile", "elsewhere/Snakefile", "-c2", "--omit-from", "track")
    assert drill.totals == totals()


def test_a_broken_package_is_named(lab):
    path = lab.top / "site/mylab/plan.py"
    path.write_text((text := path.read_text()) + "\nSTUDY = 1 / 0\n")
    said = lab("biaslab status", ok=False)
    path.write_text(text)
    assert said.startswith("Cannot use the entry point min_norm in biaslab.studies: it raises Zero")
    assert "Correct mylab" in said
