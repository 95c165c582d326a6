"""Things break under real Snakemake. A plain rerun must then finish the job, and no more."""

import json
import os
import random
import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest
from drills import SEEDS, UNTRACKED, totals, wait_for
from mlflow import MlflowClient

ALONE = ("--cores", "1")


def states(drill):
    return {
        f"{j['rule']} {j['name']}": j for j in json.loads(drill.biaslab("status", "--json"))["jobs"]
    }


def at_a_random_moment(drill, seed):
    """Some runs are finished, and then up to a job's length has passed."""
    rng = random.Random(seed)
    finished = rng.randint(1, 9)
    wait_for(lambda: len(drill.record_times()) >= finished)
    time.sleep(rng.uniform(0, 0.2))


def a_job_of(run):
    for process in psutil.Process(run.pid).children(recursive=True):
        try:
            words = process.cmdline()
            if "biaslab.pipeline.runner.job" in words:
                process.kill()
                return process
        except psutil.NoSuchProcess:
            continue
    return None


@pytest.mark.parametrize("seed", [0, 1])
def test_kill_9_of_a_job(drill, seed):
    with drill.running(*UNTRACKED, *ALONE) as run:
        at_a_random_moment(drill, seed)
        wait_for(lambda: a_job_of(run))
        assert run.wait() == 1
    drill.assert_recovers(*UNTRACKED)


@pytest.mark.parametrize("seed", [2, 3, 5])
def test_kill_9_of_the_whole_run(drill, seed):
    with drill.running(*UNTRACKED) as run:
        at_a_random_moment(drill, seed)
        os.killpg(run.pid, signal.SIGKILL)
        assert run.wait() == -signal.SIGKILL
    drill.assert_recovers(*UNTRACKED)


def test_kill_9_while_mlflows_store_is_being_made(drill):
    with drill.running() as run:
        wait_for((drill.results / "mlflow.db").exists)
        os.killpg(run.pid, signal.SIGKILL)
    drill.assert_recovers()
    client = MlflowClient(f"sqlite:///{drill.results}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("drill").experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 10
    assert {path.name for path in drill.results.glob("*mlflow.db*")} == {
        "mlflow.db",
        ".mlflow.db.lock",
    }


def test_a_job_that_outlives_its_run_is_waited_for_and_not_repeated(drill):
    drill.control("a.1.hold").touch()
    with drill.running(*UNTRACKED) as first:
        orphan = drill.await_start("a", 1)
        first.kill()
        first.wait()
        with drill.running(*UNTRACKED) as second:
            log = drill.results / "logs/drill/train/a.log"
            wait_for(lambda: log.exists() and "Waiting for this job's twin" in log.read_text())
            assert orphan.is_running()
            drill.control("a.1.hold").unlink()
            assert second.wait() == 0, second.said()
    assert drill.totals == totals()
    assert sorted(start[:2] for start in drill.starts()) == [
        [j, str(s)] for j in "abc" for s in SEEDS
    ]
    assert not [*drill.results.glob("store/*/failed")]


def test_ctrl_c_and_a_second_run_meanwhile(drill):
    drill.control("b.1.hold").touch()
    with drill.running(*UNTRACKED) as run:
        job = drill.await_start("b", 1)
        refusal = drill.snakemake(*UNTRACKED, ok=False)
        assert f"Another run is working in this folder (process {run.pid} on" in refusal
        assert "Another run" in drill.biaslab("prune", "--delete", status=1)
        assert states(drill)["train_drill b"]["state"] == "running"
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait() != 0
        job.wait(30)
    assert "Traceback" not in run.said() + refusal
    assert "failed" not in {job["state"] for job in states(drill).values()}
    drill.assert_recovers(*UNTRACKED)
    assert [start[:2] for start in drill.starts()].count(["b", "0"]) == 1


def test_one_failing_job_holds_up_no_other(drill):
    drill.control("b.fail").touch()
    assert "`biaslab status` lists what failed" in drill.snakemake(*ALONE, ok=False)
    found = states(drill)
    assert [found[f"train_drill {job}"]["state"] for job in "abc"] == ["done", "failed", "done"]
    failed = found["train_drill b"]
    assert failed["reasons"] == ["It stopped with an error: ValueError: the drill went wrong"]
    assert "Traceback" in (drill.path / failed["log"]).read_text()
    drill.assert_recovers(*UNTRACKED)
    assert {job["state"] for job in states(drill).values()} == {"done"}


def test_a_deleted_and_a_truncated_file_are_made_again_alone(drilled):
    drilled.stored("drill/train/sums-a-seed0-*/w.npy").unlink()
    os.truncate(drilled.stored("drill/train/sums-c-seed1-*/w.npy"), 100)
    os.truncate(drilled.stored("drill/evaluate/sums-b-seed0-*/record.json"), 100)
    found = states(drilled)
    assert found["train_drill a"]["reasons"][0].endswith("w.npy is missing")
    assert found["train_drill c"]["reasons"][0].endswith("has 100 bytes instead of 928")
    assert drilled.build() == {
        "train": {"sums a seed=0", "sums c seed=1"},
        "evaluate": {"sums b seed=0 total"},
    }
    assert drilled.totals == totals()


def test_source_edited_while_a_job_is_queued_is_stored_under_no_old_key(drill):
    for job in "abc":
        drill.control(f"{job}.1.hold").touch()
    with drill.running(*UNTRACKED, *ALONE) as run:
        wait_for(drill.starts)
        drill.edit("studies/drill/train.py", "FACTOR = 1", "FACTOR = 1000")
        for job in "abc":
            drill.control(f"{job}.1.hold").unlink()
        assert run.wait() == 1
    assert "biaslab.studies.drill.train changed after this run began" in run.said()
    assert len(drill.starts()) == 2
    drill.edit("studies/drill/train.py", "FACTOR = 1000", "FACTOR = 1")
    drill.assert_recovers(*UNTRACKED)


def can_mount(folder):
    command = ["unshare", "--mount", "--map-root-user", "mount", "-t", "tmpfs", "none", folder]
    return sys.platform == "linux" and not subprocess.run(command, capture_output=True).returncode


def test_a_full_disk(drill, tmp_path):
    if not can_mount(tmp_path):
        pytest.skip("needs the right to mount a small file system")
    # The numbers take 0.7 MB and each of six models 0.8 MB.
    size = 100_000
    (drill.path / "small.yaml").write_text(f"seeds: [0, 1]\ndrill: {{size: {size}}}\n")
    snakemake = shlex.join([sys.executable, "-m", "snakemake", "--configfile=small.yaml"])
    script = f"mount -t tmpfs -o size=3m none results && {snakemake}; cp -a results kept"
    drill.results.mkdir()
    command = ["unshare", "--mount", "--map-root-user", "sh", "-c", script]
    said = subprocess.run(command, cwd=drill.path, capture_output=True, text=True).stderr
    assert "The disk that holds results/ is full" in said and "Traceback" not in said
    drill.results.rmdir()
    (drill.path / "kept").rename(drill.results)
    assert 2 <= len(drill.record_times()) < 7
    drill.assert_recovers(*UNTRACKED, expected=totals(size=size))
    assert "match their checksums" in drill.biaslab("status", "--verify")


def test_running_out_of_memory_on_the_gpu_names_the_fix_and_asks_for_a_card_alone(drill):
    drill.control("a.overflow").touch()
    said = drill.snakemake("--retries", "1", "--omit-from", "track", ok=False)
    assert "ran out of memory on the GPU. Lower its batch_size" in said and "Traceback" not in said
    assert "Trying again with mem_mb=3000" in said and "gpu=1" in said


def test_a_forced_job_that_is_tried_again_keeps_its_checkpoints(drill):
    drill.control("a.once").touch()
    drill.snakemake("--retries", "1", "-R", "drill_a", *UNTRACKED, config={"seeds": [0]})
    assert [start[0] for start in drill.starts()].count("a") == 2
