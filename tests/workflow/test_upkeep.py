"""status, prune and reproduce."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from drills import UNTRACKED, totals


def stale(project, *arguments):
    jobs = json.loads(project.biaslab("status", "--json", *arguments))["jobs"]
    return {f"{j['rule']} {j['name']}": j["reasons"] for j in jobs if j["state"] == "stale"}


def files_of(project):
    return {path: path.stat().st_mtime_ns for path in project.results.rglob("*")}


def test_status_lists_what_is_done_and_writes_nothing(built_drill):
    before = files_of(built_drill)
    said = built_drill.biaslab("status", "--verify")
    assert "Config: small.yaml\n\nDone\n" in said and "train_drill: a, b, c" in said
    assert "All 9 stored files match" in said
    assert "Stale" not in said and "MLflow" not in said and "left in place" not in said
    assert files_of(built_drill) == before


def test_status_before_any_run(drill):
    assert "To do\n  generate_drill: data" in drill.biaslab("status")
    assert "There is no results/store here" in drill.biaslab("prune", status=1)
    assert "There is no results/store here" in drill.biaslab("status", "--verify", status=1)
    assert "nothing to publish" in drill.biaslab("publish", status=1)
    assert not drill.results.exists()


def test_status_names_the_setting_the_file_and_the_module(drilled):
    downstream = {"evaluate_drill all", "report_drill all", "report_all_studies page"}
    trained = {f"train_drill {job}" for job in "abc"} | downstream
    (drilled.path / "small.yaml").write_text("seeds: [0, 1]\ndrill: {power: 2}\n")
    assert stale(drilled) == {job: ["setting drill.power: 1 -> 2"] for job in trained}

    as_built = ("--config", "seeds=[0,1]")
    drilled.edit("studies/drill/evaluate.py", ".sum()", ".max()")
    module = ["module biaslab.studies.drill.evaluate"]
    assert stale(drilled, *as_built) == dict.fromkeys(downstream, module)

    drilled.edit("studies/drill/evaluate.py", ".max()", ".sum()")
    assert stale(drilled, "--config", "seeds=[0,1,2]")["train_drill a"] == [
        "setting seeds: 2 is new"
    ]

    (drilled.path / "offset.txt").write_text("5")
    everything = trained | {"generate_drill data"}
    assert stale(drilled, *as_built) == {job: ["file offset.txt"] for job in everything}
    said = drilled.biaslab("status", *as_built)
    assert "  train_drill a: 2 of 2 runs to compute\n      file offset.txt\n" in said


def test_status_names_a_real_studys_setting_and_a_deep_module(project):
    (project.path / "small.yaml").write_text(
        (project.path / "small.yaml").read_text().replace("steps: 30", "steps: 31")
    )
    project.edit("methods/subspaces/rank.py", "threshold: float = 2.0", "threshold: float = 3.0")
    found = stale(project)
    assert "generate_simplicity data" not in found
    assert {tuple(sorted(reasons)) for reasons in found.values()} == {
        ("module biaslab.methods.subspaces.rank", "setting simplicity.slabs.steps: 30 -> 31")
    }


def test_a_flipped_bit_is_found(drilled):
    model = drilled.stored("drill/train/sums-b-seed1-*/w.npy")
    model.write_bytes(model.read_bytes()[:-1] + b"\1")
    assert stale(drilled)["train_drill b"][0].endswith("w.npy does not match its checksum")
    said = drilled.biaslab("status", "--verify", status=1)
    assert f"{model.parent.name}\n      w.npy does not match its checksum\nDelete" in said
    assert "the stored w.npy does not match" in drilled.biaslab("reproduce", model.parent, status=1)


def test_prune_keeps_every_current_config_and_removes_only_when_told(drilled):
    def stored():
        return {path for path in drilled.results.glob("store/*/*/*") if path.name[:4] != "page"}

    current = stored()
    (drilled.path / "other.yaml").write_text("seeds: [0]\ndrill: {size: 7, jobs: [a]}\n")
    drilled.snakemake(*UNTRACKED, configfile="other.yaml")
    drilled.snakemake(*UNTRACKED, config={"seeds": [5], "drill": {"jobs": ["a"]}})
    wanted = stored()
    # Neither --config nor the file says any longer that seed 5 or the size 8 was run.
    small = (drilled.path / "small.yaml").read_text()
    (drilled.path / "small.yaml").write_text("seeds: [0]\ndrill: {size: 8, jobs: [a]}\n")
    drilled.snakemake(*UNTRACKED)
    (drilled.path / "small.yaml").write_text(small)
    drilled.snakemake(*UNTRACKED)
    (draft := drilled.results / "store/drill/train/.sums-a-seed0-0123.draft99").mkdir()
    (draft / "w.npy").write_bytes(bytes(2_000_000))
    before = stored()

    said = drilled.biaslab("prune", "--list")
    assert "  small.yaml\n  other.yaml\n" in said and "2.0 MB  in all" in said
    assert "drill/train: 2 folders" in said and "sums-a-seed0-total" in said
    assert "exported for small.yaml, with seeds=[5] drill.jobs=[a] are kept" in said
    assert stored() == before
    drilled.biaslab("prune", "--delete", "--config", "seeds=[9]")
    assert stored() == wanted

    (drilled.path / "other.yaml").write_text("seeds: nonsense\n")
    assert "nothing is pruned" in drilled.biaslab("prune", "--delete", status=1)
    drilled.biaslab("prune", "--delete", "--only", "--configfile", "small.yaml")
    assert stored() == current
    assert drilled.build() == {} and drilled.totals == totals()


def test_prune_keeps_what_was_made_from_a_file_that_is_away(drill):
    (offset := drill.path / "offset.txt").write_text("5")
    drill.snakemake(*UNTRACKED)
    offset.unlink()
    assert "offset.txt is missing, so every run" in drill.biaslab("prune", "--delete")
    offset.write_text("5")
    assert "To do" not in drill.biaslab("status") and stale(drill) == {}


def test_reproduce_reports_a_difference_with_its_size_and_cause(drilled):
    folder = drilled.stored("drill/train/sums-a-seed1-*")
    key, before = folder.name[-16:], files_of(drilled)
    assert "Identical: 1 file" in drilled.biaslab("reproduce", key[:6])
    drilled.edit("studies/drill/train.py", "FACTOR = 1", "FACTOR = 2.5")
    said = drilled.biaslab("reproduce", key, status=1)
    # 99 × 2 became 99 × 5.
    assert "w.npy: its numbers differ by up to 297" in said
    assert "Since it was stored: module biaslab.studies.drill.train has changed" in said
    assert files_of(drilled) == before

    assert "has no run with the key 123abc" in drilled.biaslab("reproduce", "123abc", status=1)
    shutil.rmtree(drilled.stored("drill/generate/*"))
    assert "is gone or damaged" in drilled.biaslab("reproduce", key, status=1)


def test_a_network_trained_in_a_batch_reproduces_to_the_bit(built):
    folder = built.stored("simplicity/train/slabs-orthop-lms5-rich-seed1-*")
    assert "Identical: 2 files" in built.biaslab("reproduce", folder)


def test_reproduce_uses_the_records_threads_and_not_the_shells(built):
    script = """
import sys, threadpoolctl
from biaslab.workspace.reproduce import find_runs, reproduce
reproduce(*find_runs(sys.argv[1], None))
print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})"""
    command = [sys.executable, "-c", script, built.stored("shared/generate/lms5-*")]
    shell = os.environ | {"OMP_NUM_THREADS": "2", "PYTHONPATH": "workflow"}
    assert subprocess.check_output(command, cwd=built.path, env=shell, text=True) == "{1}\n"


@pytest.mark.parametrize("name", ["format.json", "drill/generate/*/record.json"])
def test_a_store_from_a_newer_version_is_refused(drilled, name):
    path = drilled.stored(name)
    path.write_text(json.dumps({**json.loads(path.read_text()), "format": 2}))
    said = [drilled.snakemake(ok=False), drilled.biaslab("status", status=1)]
    said.append(drilled.biaslab("prune", "--delete", "--config", "drill.size=3", status=1))
    assert all("has format 2, and this biaslab reads up to 1. Upgrade biaslab" in s for s in said)
    assert path.exists()
