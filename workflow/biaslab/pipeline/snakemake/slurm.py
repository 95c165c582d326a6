"""Ask Slurm what Snakemake's executor does not pass on."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from biaslab._errors import UserError

ACTIVE = frozenset({"CONFIGURING", "RUNNING", "SUSPENDED", "STOPPED"})
# Seconds. The executor's polling backs off to this.
_LONGEST_POLL = 180


def job_state(job_id: str) -> str | None:
    """Such as RUNNING or TIMEOUT, or None if Slurm has forgotten the job."""
    listed = _ask("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job_id}")
    words = (listed or _ask("sacct", "-nXP", "--format=State", f"--jobs={job_id}")).split()
    return words[0] if words else None


def translate_states(folder: Path, python: Sequence[str]) -> None:
    """Put this module between the executor and Slurm, for the two ends that it would wait out."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("sacct", "squeue"):
        if real := shutil.which(name):
            command = shlex.join([*python, __name__, real])
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
            (folder / name).chmod(0o755)
    os.environ["PATH"] = f"{folder.absolute()}{os.pathsep}{os.environ['PATH']}"


def as_executor_reads(listing: str) -> str:
    """Its lines are `job|state`. A preempted job that Slurm has not queued again has failed."""

    def preempted(line: re.Match[str]) -> str:
        return f"{line[1]}|FAILED" if job_state(line[1]) in ("PREEMPTED", None) else line[0]

    listing = re.sub(r"(?m)^(\S+\|CANCELLED) by \S+$", r"\1", listing)
    return re.sub(r"(?m)^(\S+)\|PREEMPTED$", preempted, listing)


def status_command() -> str:
    """The executor takes sacct wherever it is installed, and without accounting waits for ever."""
    return "sacct" if _has_accounting(_ask("scontrol", "show", "config")) else "squeue"


def refuse_endless_wait(command: str, first_poll: int) -> None:
    """Without accounting, a job's end is seen only by squeue, and only for MinJobAge seconds."""
    if not (config := _ask("scontrol", "show", "config")):
        raise UserError(
            "Slurm does not answer `scontrol show config` here. "
            "Run on a login node, or leave out the slurm profile."
        )
    if _has_accounting(config):
        return
    if command != "squeue":
        raise UserError(
            "This cluster has no accounting, so sacct would never report a job's end. "
            "Add --slurm-status-command squeue, as the slurm profile does."
        )
    kept, needed = int(_setting(config, "MinJobAge") or 0), max(3 * first_poll, _LONGEST_POLL + 20)
    if kept < needed:
        raise UserError(
            f"This cluster has no accounting and a MinJobAge of {kept} s, so a job's end could go "
            f"unseen. Ask for a MinJobAge of {needed} or more, or run inside one allocation: "
            "sbatch --cpus-per-task 8 --wrap 'biaslab run'."
        )


def _has_accounting(config: str) -> bool:
    return _setting(config, "AccountingStorageType").endswith("slurmdbd")


def _setting(config: str, name: str) -> str:
    found = re.search(rf"(?m)^{name} *= *(\S+)", config)
    return found[1] if found else ""


def _ask(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.strip()


if __name__ == "__main__":
    answer = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
    print(as_executor_reads(answer.stdout), end="")
    sys.exit(answer.returncode)
