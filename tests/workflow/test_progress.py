"""What `biaslab run` and `biaslab status` show."""

import io
import json
import logging
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

from drills import UNTRACKED, totals
from rich.console import Console
from snakemake_interface_logger_plugins.common import LogEvent

from biaslab.cli.progress import Display

RUN = ("run", "--configfile", "small.yaml")


def test_a_build_ends_in_its_claims_and_where_to_look(project):
    said = project.biaslab(*RUN, "--config", "seeds=[0]", *UNTRACKED).splitlines()
    verdicts = project.table("claims")["verdict"].tolist()
    counts = [str(verdicts.count(each)) for each in ("holds", "fails", "inconclusive")]
    assert len(said) < 10 and said[-2].split() == ["simplicity", *counts]
    assert said[-1].startswith("Open results/report.html") and "biaslab ui" in said[-1]


def test_snakemakes_own_words_come_when_asked_for_or_when_no_job_starts(drilled):
    assert drilled.biaslab(*RUN, *UNTRACKED).startswith("Nothing to do. Open results/")
    assert "Finished jobid" in drilled.biaslab(*RUN, "--verbose", "-R", "drill_a", *UNTRACKED)
    assert "unrecognized arguments: --nope" in drilled.biaslab(*RUN, "--nope", status=2)
    assert "seeds" in drilled.biaslab(*RUN, "--config", "seeds=[-1]", status=1)
    assert "digraph" in drilled.biaslab(*RUN, "--rulegraph")


def test_a_failure_shows_its_cause_and_its_logs(drill):
    drill.control("b.fail").touch()
    command = [sys.executable, "-m", "biaslab", *RUN]
    environment = os.environ | {"PYTHONPATH": str(drill.path / "workflow")}
    done = subprocess.run(command, cwd=drill.path, env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and "ValueError: the drill went wrong" in done.stderr
    assert "train_drill b failed. Its log is results/logs/drill/train/b.log" in done.stderr
    log = re.search(r"own output is in (\S+)\.$", done.stderr)[1]
    assert "Error in rule train_drill" in (drill.path / log).read_text()


def test_a_job_that_never_started_shows_the_executors_words_and_no_old_log(tmp_path):
    (log := tmp_path / "a.log").write_text("an old error")
    display = Display(console := Console(file=io.StringIO()))
    job = {"jobid": 1, "rule_name": "figure_a", "rule_msg": None, "log": [str(log)]}
    refused = job | {"event": LogEvent.JOB_ERROR, "rule_msg": "invalid partition"}
    for fields in (job | {"event": LogEvent.JOB_INFO}, refused):
        display.emit(logging.makeLogRecord(fields))
    assert console.file.getvalue() == "figure_a failed.\n    invalid partition\n"


def test_a_terminal_gets_a_bar_with_what_is_running(drill):
    drill.control("a.0.hold").touch()
    screen, terminal = pty.openpty()
    environment = os.environ | {"PYTHONPATH": str(drill.path / "workflow"), "TERM": "xterm"}
    command, shown = [sys.executable, "-m", "biaslab", *RUN, *UNTRACKED], b""
    with subprocess.Popen(command, cwd=drill.path, env=environment, stderr=terminal) as run:
        os.close(terminal)
        with suppress(OSError):  # Linux's sign that the other end has closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
                if b"train: sums a seed=0" in shown:
                    drill.control("a.0.hold").unlink(missing_ok=True)
    os.close(screen)
    assert run.returncode == 0 and drill.totals == totals()
    assert b"train_drill a: 2 of 2 runs" in shown and re.search(rb"\d/\d.* jobs", shown)


def test_status_takes_targets_and_names_other_versions(drilled):
    assert "other versions" not in drilled.biaslab("status")
    path = drilled.stored("drill/train/sums-b-seed0-*") / "record.json"
    record = json.loads(path.read_text())
    record["versions"]["numpy"] = "1.0"
    path.write_text(json.dumps(record))
    said = drilled.biaslab("status", "drill_b")
    assert "train_drill: b\n" in said and re.search(r"numpy 1\.0 \(now \S+\): 1 run", said)
    assert "numpy" not in drilled.biaslab("status", "drill_a")
    assert "Did you mean drill?" in drilled.biaslab("status", "dril", status=1)
