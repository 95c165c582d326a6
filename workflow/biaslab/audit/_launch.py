"""Check one audit's inputs at once, then run it through the workflow and follow its jobs."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from biaslab._errors import UserError
from biaslab.audit._delivery import check_folder
from biaslab.audit._plan import out_folder, user_path
from biaslab.audit.prepare.rows import open_rows, read_rows
from biaslab.models.pretrained.checkpoint import require_transformers
from biaslab.pipeline.config.audits import AUDITS_ONLY, PREFIX, AuditSettings
from biaslab.pipeline.config.errors import explain
from biaslab.pipeline.files import read_json
from biaslab.pipeline.paths import LOGS, STORE, WORKFLOW
from biaslab.pipeline.plan import jobs
from biaslab.pipeline.snakemake.command import SNAKEMAKE
from biaslab.tracking.manifest import MANIFEST, last_destination

_STEPS = {
    "download_shared": "Downloading the backbone",
    "generate_audit": "Splitting the rows",
    "extract_shared": "Computing the backbone's features",
    "train_audit": "Fitting and comparing models",
    "evaluate_audit": "Scoring them, and looking for shortcuts",
    "figure_audit": "Drawing",
    "report_audit": "Writing the report",
    "track": "Recording it in MLflow",
}
_STARTED = re.compile(r"Job \d+: (\w+)(?: (\w+): ([1-9])?)?")
_FAILED = re.compile(r"Error in rule (\w+):")
_LINES_SHOWN = 15
# SNAKEMAKE_PROFILE and the folder's profiles/default are meant for other workflows.
_OWN_PROFILE = ("--profile=none", f"--workflow-profile={WORKFLOW / 'profiles' / 'default'}")


def validated(options: Mapping[str, Any]) -> AuditSettings:
    try:
        return AuditSettings.model_validate(options)
    except ValidationError as error:
        # Without the first and last lines, which speak of a config file.
        problems = explain(error, AuditSettings).splitlines()[1:-1]
        raise UserError("\n".join(problem.strip() for problem in problems)) from None


def launch(name: str, settings: AuditSettings, say: Callable[[str], object]) -> Path:
    """Returns the folder that was written. `say` gets a line for each step."""
    out = out_folder(name, settings)
    check_folder(out)
    if settings.image or settings.backbone:
        require_transformers()
    say("Reading the file")
    _check_rows(settings)
    config = {
        "audits": {name: settings.model_dump(exclude_defaults=True)},
        **last_destination(),
        AUDITS_ONLY: True,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "audit.json")
        path.write_text(json.dumps(config), encoding="utf-8")
        _follow([*SNAKEMAKE, PREFIX + name, f"--configfile={path}", *_OWN_PROFILE], name, out, say)
    return out


def stored_folder(name: str) -> Path:
    """Where the store has the files of the audit that was just launched."""
    return STORE / read_json(MANIFEST)["studies"][PREFIX + name]["runs"][-1]["folder"]


def _check_rows(settings: AuditSettings) -> None:
    """A slip is then refused in a second, and leaves no failed job behind."""
    options = settings.model_dump()
    options |= {k: user_path(options[k]) for k in ("file", "features", "root") if options[k]}
    read_rows(open_rows(options), options, quick=True)


def _follow(command: list[str], name: str, out: Path, say: Callable[[str], object]) -> None:
    lines, failed = [], []
    logs = {"track": LOGS / "track.log", "export_audit": Path(jobs.log("audit", "export", name))}
    # Not a pipe: should this process be killed, Snakemake would hang on one that nobody reads.
    with (
        tempfile.NamedTemporaryFile() as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        for line in _lines_as_written(Path(output.name), process):
            lines.append(line.rstrip())
            if (job := _STARTED.match(line)) and job[1] in _STEPS:
                stage, _, study = job[1].partition("_")
                logs.setdefault(job[1], Path(jobs.log(study, stage, job[2])))
                if job[3] or job[1] == "track":
                    say(_STEPS[job[1]])
            elif error := _FAILED.match(line):
                failed.append(error[1])
    if not process.returncode:
        return
    log = logs.get(failed[0]) if failed else None
    if log and log.is_file():
        lines = log.read_text(errors="replace").splitlines()
    raise UserError(_cause(lines, log) + (f"\nThe audit is in {out}." * ("track" in failed)))


def _lines_as_written(path: Path, writer: subprocess.Popen[bytes]) -> Iterator[str]:
    unfinished, has_ended = "", False
    with path.open(errors="replace") as file:
        while not has_ended:
            time.sleep(0.05)
            has_ended = writer.poll() is not None
            *lines, unfinished = (unfinished + file.read()).split("\n")
            yield from lines
    yield unfinished


def _cause(lines: list[str], log: Path | None) -> str:
    if any(line.startswith("Traceback") for line in lines):
        return "\n".join([*lines[-_LINES_SHOWN:], f"All of it is in {log}." if log else ""]).strip()
    is_noise = re.compile(r"(download|generate|extract|train|evaluate|figure|report): |.*\d+%\|")
    said = [line for line in lines if line.strip() and not is_noise.match(line)]
    stopped = "A step stopped without a word, as it does when memory runs out. Try fewer rows."
    # Snakemake's own output ends with the cause, as does a job's log, in up to two lines.
    return "\n".join(said[-2 if log else -1 :]) or stopped
