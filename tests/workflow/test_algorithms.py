"""One algorithm at a time, and what other people's rules can take as input."""

import json
import subprocess
import sys

import pytest
from drills import UNTRACKED, totals
from safetensors.torch import load_file

import biaslab
from biaslab._errors import UserError

MODEL = "results/simplicity/models/slabs/{}/rich/erm/seed_{}.safetensors"
USERS_RULE = """
module lab:
    snakefile: "Snakefile"
    config: config

use rule * from lab as lab_*

rule size:
    input: "{model}"
    output: "size_{{seed}}.txt"
    shell: "wc -c < {{input:q}} > {{output:q}}"
"""


def test_an_algorithm_is_built_alone_and_forced_alone(project):
    assert not project.build("simplicity_orthop").keys() - {"report"}
    assert set(project.table("metrics_orthop")["method"]) == {"orthop"}
    forced = project.build("--forcerun", "simplicity_orthop")
    assert {name.split()[1] for name in forced["train"]} == {"orthop"}
    fresh = project.build("simplicity_erm", config={"seeds": [7]})
    assert {name.split()[1] for name in fresh["train"]} == {"erm"}


def test_an_algorithm_is_a_target_in_a_study_with_no_scores_too(drill):
    assert {name.split()[1] for name in drill.build("drill_a")["evaluate"]} == {"a"}


def test_a_dry_run_names_each_jobs_algorithm_data_and_seeds(drill):
    said = drill.snakemake("-n", config={"seeds": [0, 1, 2, 5], "resources": {"b": {"mem_mb": 77}}})
    assert "train_drill a: 4 of 4 runs to compute, for a on sums, seeds 0-2,5 (" in said
    assert [line.split()[3] for line in said.splitlines() if "mem_mb=77" in line] == ["b.b:"]


def test_an_algorithm_that_fails_holds_up_no_other_in_its_job(drill):
    drill.edit("studies/drill/plan.py", "trial.name,\n                job,", 'trial.name, "one",')
    drill.control("a.fail").touch()
    drill.snakemake(*UNTRACKED, ok=False)
    assert [start[:2] for start in drill.starts()] == [
        [*pair] for pair in ["a0", "b0", "b1", "c0", "c1"]
    ]
    (job,) = json.loads(drill.biaslab("status", "drill_a", "--json"))["jobs"][1:2]
    assert (job["state"], job["runs"]) == ("failed", 2)
    assert job["reasons"][0].endswith("the drill went wrong")
    drill.assert_recovers(*UNTRACKED)


def test_a_jobs_output_lists_its_runs_also_after_a_change_back(drilled):
    def listed():
        runs = json.loads((drilled.results / "jobs/drill/train/a.json").read_text())["runs"]
        records = [
            json.loads((drilled.path / r["folder"] / "record.json").read_text()) for r in runs
        ]
        return [
            (run["seed"], r["spec"]["params"]["exponent"])
            for run, r in zip(runs, records, strict=True)
        ]

    drilled.build(config={"drill": {"power": 2}})
    assert listed() == [(0, 2), (1, 2)]
    assert "train_drill" not in drilled.snakemake(*UNTRACKED)
    assert listed() == [(0, 1), (1, 1)] and drilled.totals == totals()


def test_a_file_of_the_users_among_the_jobs_is_kept(drill):
    (theirs := drill.results / "jobs/drill/train/a.json").parent.mkdir(parents=True)
    theirs.write_text('{"mine": 1}')
    assert "did not write" in drill.snakemake(ok=False)
    assert theirs.read_text() == '{"mine": 1}'


def test_a_users_rule_takes_a_model_and_follows_its_changes(project):
    model = MODEL.format("lms5", "{seed}")
    (project.path / "mine.smk").write_text(USERS_RULE.format(model=model))
    arguments = "size_1.txt", "--snakefile", "mine.smk", "--cores", "2"
    project.snakemake(*arguments)
    path = project.path / model.format(seed=1)
    assert int(narrow := (project.path / "size_1.txt").read_text()) == path.stat().st_size

    run = biaslab.open_results(project.results).run(path)
    stored, rows = load_file(path), run.data("test")
    assert all(stored[name].equal(each) for name, each in run.model().state_dict().items())
    reported = project.table("metrics").query("method == 'erm' and seed == 1 and data == 'lms5'")
    accuracy = ((run.model()(rows.x).flatten() > 0) == rows.y).double().mean().item()
    assert pytest.approx(accuracy) == reported.query("metric == 'accuracy'")["value"].iloc[0]

    assert "Nothing to be done" in project.snakemake(*arguments)
    project.snakemake(*arguments, config={"simplicity": {"slabs": {"width": 20}}})
    assert int((project.path / "size_1.txt").read_text()) > int(narrow)


def test_a_wrong_model_gets_the_right_names(built):
    said = built.snakemake("-n", MODEL.format("lms6", 0), ok=False)
    assert f"The nearest are: {MODEL.format('lms5', 0)}" in said and "Traceback" not in said
    with pytest.raises(UserError, match="not a model that biaslab exported"):
        biaslab.open_results(built.results).run(built.results / "report.html")


def test_every_rule_says_what_it_does(unbuilt_drill):
    command = [sys.executable, "-m", "snakemake", "--list-rules"]
    said = subprocess.run(command, cwd=unbuilt_drill.path, capture_output=True, text=True).stdout
    rules = [line for line in said.splitlines() if line.strip()]
    assert any(line.startswith("train_drill (Train") for line in rules)
    assert all(line.endswith(".)") for line in rules), said
