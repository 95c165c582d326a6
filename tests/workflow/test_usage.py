"""The ways in: targets, flags, bad config, and an installed wheel."""

import json
import os
import re
import subprocess
import sys
import zipfile
from collections import Counter

import numpy as np
import pytest
import torch
from project import Project, slabs

from biaslab.pipeline.store.records import stamp_as_whole


def test_bad_config_stops_before_any_job_without_a_traceback(tmp_path):
    project = Project.create(tmp_path / "project")
    output = project.snakemake(config=slabs(stpes=3), ok=False)
    assert output.count("Did you mean simplicity.slabs.steps?") == 1
    assert "Traceback" not in output
    assert not project.results.exists()


def test_a_folder_named_default_is_not_taken_for_a_profile(tmp_path):
    project = Project.create(tmp_path / "project")
    (project.path / "default").mkdir()
    assert "train_simplicity" in project.biaslab("run", "-n", "--configfile", "small.yaml")


def test_each_stage_is_a_rule_and_the_catalogs_snakefile_builds_them_too(tmp_path):
    project = Project.create(tmp_path / "project")
    stages = {f"{s}_simplicity" for s in ("generate", "train", "evaluate", "figure", "report")}
    assert stages | {"track"} < project.scheduled("--snakefile", "workflow/Snakefile", "-c1")
    assert project.scheduled("--until", "train_simplicity") == {
        "generate_simplicity",
        "train_simplicity",
    }


def test_a_file_target_builds_only_what_it_needs(project):
    config = {"simplicity": {"experiments": ["ntk", "ifm"]}}
    computed = project.build("results/simplicity/figures/ntk_logits.pdf", config=config)
    assert set(computed) == {"evaluate", "figure"}
    assert computed["figure"] == {"ntk_logits"}
    assert "train_simplicity" in project.scheduled(config=config)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_a_clear_error(project):
    output = project.snakemake(config={"device": "cuda"}, ok=False)
    assert "torch finds no GPU" in output
    assert "Traceback" not in output


def run_training_job(project, *options):
    (order,) = project.results.glob(".pipeline/orders/simplicity.train.*")
    content = json.loads(order.read_text())
    order.write_text(json.dumps({**content, "forced": [run["folder"] for run in content["runs"]]}))
    command = [sys.executable, *options, "-m", "biaslab.pipeline.runner.job", order]
    environment = {**os.environ, "PYTHONPATH": str(project.path / "workflow")}
    return subprocess.run(
        command, cwd=project.path, env=environment, capture_output=True, text=True
    )


def test_training_reads_no_test_rows_and_imports_neither_mlflow_nor_snakemake(project, monkeypatch):
    monkeypatch.chdir(project.path)
    for path in project.results.glob("store/shared/generate/*/test*.npz"):
        path.write_bytes(np.zeros(path.stat().st_size, np.uint8).tobytes())
        stamp_as_whole(f"shared/generate/{path.parent.name}")
    done = run_training_job(project, "-X", "importtime")
    assert done.returncode == 0
    assert done.stdout.count("train: ") == 6
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert imported & {"torch", "mlflow", "snakemake"} == {"torch"}


def test_snakemakes_own_report_has_the_figures_and_captions(project):
    project.snakemake("--report", "own.zip")
    with zipfile.ZipFile(project.path / "own.zip") as archive:
        assert any(name.endswith("slabs_shuffled.png") for name in archive.namelist())
        assert "Look for ERM at chance" in archive.read("own/report.html").decode()


def test_the_page_shows_users_text_as_text(project):
    project.build(config={"data_dir": "<script>x</script>"})
    page = (project.results / "report.html").read_text()
    assert "&lt;script&gt;x" in page
    assert "<script" not in page


@pytest.mark.slow
def test_a_wheel_runs_every_experiment_in_an_empty_folder(smoke_built):
    source, installed = Project(smoke_built.path.with_name("source")), smoke_built
    empty = installed.path
    exports = installed.exports()
    page = exports["report.html"].decode()
    assert source.commit in page
    assert re.findall(r'<h2 id="(\w+)"', page)[:5] == [
        "claims",
        "figures",
        "tables",
        "config",
        "versions",
    ]
    assert set(re.findall(r'(?:src|href)="(?!data:|#)([^"]+)', page)) <= exports.keys()
    figures = [name.removesuffix(".png") for name in exports if name.endswith(".png")]
    assert len(figures) == page.count("<image")
    counts = {"simplicity": 17, "features": 8, "sensing": 13, "sharpness": 10, "momentum": 13}
    assert Counter(name.split("/")[0] for name in figures) == counts | {"compare": 1}
    assert all(exports[f"{name}.pdf"].startswith(b"%PDF") for name in figures)
    assert all(exports[f"{name}.csv"].count(b"\n") > 1 for name in figures)
    # A claim whose metric or method has been renamed would be among these.
    claims = [
        c for f in empty.glob("results/store/*/*/*/claims.json") for c in json.loads(f.read_text())
    ]
    unmeasured = {c["claim"] for c in claims if c["reason"] == "This config does not measure it."}
    assert unmeasured == {"decay_collapses_weights", "tanh_control"}
    for file in empty.glob("results/store/*/*/*/claims.json"):
        shown = {path.stem for path in empty.glob(f"results/{file.parts[-4]}/*/*.*")}
        for claim in json.loads(file.read_text()):
            assert claim["evidence"] and set(claim["evidence"]) <= shown, claim["claim"]
    metrics = installed.table("metrics")
    assert list(metrics)[:5] == ["experiment", "method", "seed", "metric", "value"]
    assert metrics["experiment"].nunique() == 8
    assert not metrics.drop(columns="value").duplicated().any()
    assert (empty / "results/mlflow.db").is_file()
    assert {path.name for path in empty.iterdir()} == {"results", ".snakemake"}
