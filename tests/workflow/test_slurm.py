"""The slurm profile, on a real Slurm of one node."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from drills import Drill, totals

WITH_SLURM = Path(__file__).with_name("with-slurm.sh")
QUICK_POLLS = ["--slurm-init-seconds-before-status-checks=1", "--seconds-between-status-checks=1"]
JOBS = ["hungry", "slow", "wrong", "carded"]
COLUMNS = ("id", "state", "partition", "gpu", "memory", "minutes", "cpus", "name")


def can_start_slurm():
    programs = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare")
    if not (sys.platform == "linux" and os.geteuid() == 0 and all(map(shutil.which, programs))):
        return False
    return not subprocess.run(["unshare", "--net", "--uts", "--mount", "true"]).returncode


pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not can_start_slurm(),
        reason="needs root, network namespaces, and slurmctld, slurmd, munge and iproute2",
    ),
]

# Beside the run, it ends the time of the job `slow` once that has started.
SCRIPT = """
( until grep -qs '^slow 1 ' control/started; do sleep 0.2; done
  job=$(awk '/^slow 1 / {{print $4}}' control/started)
  scontrol update JobId=$job TimeLimit=0:01 EndTime=now+1
  until [ "$(squeue -h -t all -j $job -o %T)" = TIMEOUT ]; do sleep 0.5; done
  rm control/slow.1.hold ) &
{python} -m snakemake --executor slurm --jobs 1 --configfile small.yaml > bare.log 2>&1
{python} -m biaslab run --profile slurm --configfile small.yaml {options} > run.log 2>&1
echo $? > status
squeue --noheader --states=all --sort=i \
  --Format=JobID,State,Partition,tres-per-job:40,MinMemory,TimeLimit,NumCPUs,Comment:200 > queue
kill %1 2>/dev/null
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One run of a real study, beside drills that run out of memory or time, or fail."""
    project = Drill.create(tmp_path_factory.mktemp("slurm") / "é a project", ["simplicity"])
    config = yaml.safe_load((project.path / "small.yaml").read_text())
    config["slurm"] = {"gpu_partition": "cards", "gpu_model": "fake-80gb"}
    config["drill"] = {
        "jobs": JOBS,
        "resources": {
            "carded": {"gpu": 1},
            "hungry": {"mem_mb": 400, "threads": 2},
            "slow": {"runtime": 5},
        },
    }
    (project.path / "small.yaml").write_text(yaml.safe_dump(config))
    for switch in ("hungry.eat", "slow.1.hold", "wrong.fail"):
        project.control(switch).touch()
    awkward = ['data_dir=a "b" $(touch run) `touch run`', "drill.size=100"]
    options = shlex.join([*QUICK_POLLS, "--cores=4", "--config", *awkward])
    script = SCRIPT.format(python=shlex.quote(sys.executable), options=options)
    environment = {**os.environ, "PYTHONPATH": str(project.path / "workflow")}
    command = ["bash", WITH_SLURM, "timeout", "600", "bash", "-c", script]
    subprocess.run(command, cwd=project.path, env=environment)
    lines = (project.path / "queue").read_text().splitlines()
    jobs = [SimpleNamespace(**dict(zip(COLUMNS, line.split(), strict=True))) for line in lines]
    return SimpleNamespace(project=project, jobs=jobs, said=(project.path / "run.log").read_text())


def attempts(cluster, name):
    return [job for job in cluster.jobs if job.name == f"rule_train_drill_wildcards_{name}"]


def test_the_numbers_equal_a_local_runs(cluster, built):
    there, here = cluster.project.results / "simplicity", built.results / "simplicity"
    for name in ("metrics.csv", "claims.csv", "figures/slabs_shuffled.csv"):
        assert (there / name).read_bytes() == (here / name).read_bytes(), cluster.said


def test_a_job_gets_the_gpu_that_it_names_and_stops_as_cuda_cannot_start_on_it(cluster):
    (job,) = [job for job in cluster.jobs if "gpu" in job.gpu or job.partition == "cards"]
    assert job.name == "rule_train_drill_wildcards_carded"
    assert (job.gpu.removeprefix("gres:"), job.partition) == ("gpu:fake-80gb:1", "cards")
    assert "This job was given a GPU, but CUDA cannot start" in cluster.said
    assert any(job.name.startswith("rule_evaluate_simplicity") for job in cluster.jobs)


def test_short_jobs_are_grouped_and_exports_and_publishing_stay_local(cluster):
    names = [job.name for job in cluster.jobs]
    assert sum("figure_simplicity_report_simplicity" in name for name in names) == 1
    assert not [name for name in names if re.search("export|track", name)]
    assert (cluster.project.results / "mlflow.db").is_file()


def test_a_job_out_of_memory_gets_more(cluster):
    tried = attempts(cluster, "hungry")
    assert [job.memory for job in tried] == ["400M", "800M", "1600M"][: len(tried)]
    assert len(tried) > 1 and tried[-1].state == "COMPLETED"
    assert {(job.minutes, job.cpus) for job in tried} == {("1:00:00", "2")}


def test_a_job_out_of_time_gets_more_and_keeps_what_it_finished(cluster):
    first, second = attempts(cluster, "slow")
    assert (first.state, second.state) == ("TIMEOUT", "COMPLETED")
    assert (second.minutes, second.memory) == ("10:00", first.memory)
    assert "train_drill slow failed. It ran out of time." in cluster.said
    assert [start[1] for start in cluster.project.starts() if start[0] == "slow"] == ["0", "1", "1"]


def test_an_error_is_not_computed_again_and_a_local_run_finishes_the_rest(cluster):
    project = cluster.project
    assert (project.path / "status").read_text() == "1\n"
    assert [start[0] for start in project.starts()].count("wrong") == 1
    assert "ValueError: the drill went wrong" in project.biaslab("status")
    project.assert_recovers("drill", "--until", "export_results_drill", expected=totals(JOBS))


def test_users_text_stays_text_on_the_way_to_a_node(cluster):
    assert not (cluster.project.path / "run").exists()


def test_without_accounting_a_bare_executor_is_refused_instead_of_hanging(cluster):
    assert "Add --slurm-status-command squeue" in (cluster.project.path / "bare.log").read_text()
