"""Ask Slurm what Snakemake's executor does not pass on."""

import re
import subprocess

from biaslab._errors import UserError

ACTIVE = frozenset({"CONFIGURING", "RUNNING", "SUSPENDED", "STOPPED"})
# Seconds. The executor's polling backs off to this.
_LONGEST_POLL = 180


def job_state(job_id: str) -> str | None:
    """Such as RUNNING or TIMEOUT, or None if Slurm has forgotten the job."""
    listed = _ask("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job_id}")
    words = (listed or _ask("sacct", "-nXP", "--format=State", f"--jobs={job_id}")).split()
    return words[0] if words else None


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
