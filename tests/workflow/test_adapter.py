"""All that biaslab relies on in Snakemake beyond its manual. A change to it fails here."""

import ast
import json
import os
import re
import subprocess
import sys

from project import ROOT

ADAPTER = ROOT / "workflow/biaslab/pipeline/snakemake/adapter.py"
RELIED_ON = """
    attempt config_settings.config config_settings.config_args configfiles cores dag
    dag.forcefiles.update dag.needrun_jobs execution_settings.latency_wait executor_settings
    group_settings.group_components local_exec logger_manager.get_logfile
    modifier.is_main_snakefile modifier.modify_rulename output_settings.dryrun parent_groupids
    register_resource remote_exec resource_settings.cores
"""
SNAKEFILE = """
import json, sys
from biaslab.pipeline.snakemake.adapter import Snakemake

engine, seen = Snakemake(workflow, ancient), {}
engine.rewrite_arguments(lambda word: word.replace("secret", "hidden"))

def inputs(wildcards):
    seen["targets"] = [*map(sorted, engine.targets())]
    seen["forced"] = [*map(sorted, engine.forced())]
    engine.force(["kept.txt"])
    return "kept.txt"

rule last:
    input: inputs
    output: touch("last.txt")
    log: "last.log"

rule kept:
    output: touch("kept.txt")

rule other:
    output: touch("other.txt")

def started():
    names = "is_main is_dry_run is_on_compute_node cores config_from_flags runs_jobs_here"
    names += " latency_wait first_attempt groups_short_jobs slurm_polling"
    seen.update({name: getattr(engine, name) for name in names.split()})
    seen.update(due=sorted(engine.due_jobs()), logs=engine.log_files, words=sys.argv[1:])
    json.dump(seen, open("seen.json", "w"))

engine.add_hooks(onstart=started)
"""


def test_the_list_is_whole():
    chains = (ast.unparse(node) for node in ast.walk(ast.parse(ADAPTER.read_text())))
    found = {
        m[1] for chain in chains if (m := re.fullmatch(r"(?:self\._)?workflow\.(.[\w.]*)", chain))
    }
    longest = {a for a in found if a == "dag" or not any(b.startswith(f"{a}.") for b in found)}
    assert longest == set(RELIED_ON.split())


def test_nothing_else_reads_the_workflow():
    files = [ROOT / "Snakefile", *ROOT.glob("rules/*.smk"), *ROOT.glob("workflow/biaslab/**/*.py")]
    texts = (path.read_text(encoding="utf-8") for path in files if path != ADAPTER)
    used = {name for text in texts for name in re.findall(r"\b_?workflow\.([a-z_]+)", text)}
    assert used == {"current_basedir"}


def test_each_answer_is_right_on_a_small_workflow(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    (tmp_path / "kept.txt").touch()
    flags = "last.txt -c3 -R other --latency-wait 7 --group-components short=2 --config key=secret"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "workflow")}
    command = [sys.executable, "-m", "snakemake", *flags.split()]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen.pop("logs") == [str(log) for log in tmp_path.glob(".snakemake/log/*")]
    assert seen == {
        "targets": [["other"], ["last.txt"]],
        "forced": [["other"], []],
        "due": [[["kept.txt"], []], [["last.txt"], ["last.log"]], [["other.txt"], []]],
        "is_main": True,
        "is_dry_run": False,
        "is_on_compute_node": False,
        "cores": 3,
        "config_from_flags": {"key": "secret"},
        "runs_jobs_here": True,
        "latency_wait": 7,
        "first_attempt": 1,
        "groups_short_jobs": True,
        "slurm_polling": None,
        "words": flags.replace("secret", "hidden").split(),
    }
