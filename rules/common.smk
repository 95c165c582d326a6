import os
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

# A checkout runs its own source, whichever copy of biaslab is installed. A wheel has no such folder.
SOURCE = Path(str(workflow.current_basedir)).resolve().parent / "workflow"
PYTHON = [sys.executable, "-P", "-m"]
if SOURCE.is_dir():
    sys.path.insert(0, str(SOURCE))
    search_path = os.pathsep.join(filter(None, [str(SOURCE), os.environ.get("PYTHONPATH")]))
    PYTHON = ["env", f"PYTHONPATH={search_path}", *PYTHON]

from biaslab.pipeline.garbage import collect_rarely

collect_rarely()  # Before the other imports, and planning.

from biaslab._errors import plain_errors
from biaslab.audit._delivery import is_delivered
from biaslab.audit._plan import out_folder, plan_audits, unknown_audit
from biaslab.pipeline import failures, jobs
from biaslab.pipeline.audit_settings import AUDITS_ONLY, PREFIX
from biaslab.pipeline.config import load_config
from biaslab.pipeline.files import write_json
from biaslab.pipeline.paths import PAGE, RESULTS, STATE, STORE
from biaslab.pipeline.schedule import Schedule
from biaslab.pipeline.search import plan_studies
from biaslab.pipeline.spec import STAGES
from biaslab.pipeline.targets import unknown_part
from biaslab.studies._corpora.planning import check_datasets
from biaslab.studies.registry import load_studies
from biaslab.tracking.manifest import MANIFEST, is_published, make_manifest, mark_unpublished

TRACKED = str(STATE / "done" / "track")

# Megabytes and minutes that one job of each stage asks for, unless its runs say otherwise.
NEEDS = {
    "download": (1000, 1440),
    "generate": (1000, 10),
    "extract": (4000, 60),
    "train": (3000, 60),
    "evaluate": (3000, 30),
    "figure": (1500, 10),
    "report": (1500, 10),
}


def load_schedule(overlay):
    with plain_errors():
        audits_only = overlay.pop(AUDITS_ONLY, False)
        studies = load_studies()
        sections = {name: study.settings for name, study in studies.items()}
        settings = load_config(overlay, sections, workflow.configfiles)
        check_datasets(settings)
        overlay.update(settings.shareable())  # What `snakemake --report` shows.
        plans = plan_audits(settings)
        if not audits_only:
            plans = plan_studies(settings, studies, logger.warning) | plans
        return Schedule(settings, plans, workflow, ancient)


def one_of(names):
    return "|".join(map(re.escape, sorted(names))) or "(?!)"


def job_inputs(study, stage):
    return lambda wildcards: schedule.job_inputs(jobs.receipt(study, stage, wildcards.job))


def job_resource(study, stage, name, default=0):
    """Zero asks for nothing."""

    def amount(wildcards):
        runs = schedule.jobs[jobs.receipt(study, stage, wildcards.job)].runs
        return jobs.resource(runs, name, default) or None

    return amount


# Snakemake does not track a params function that takes `output`, so these trigger no rerun.
def job_command(wildcards, output):
    return shlex.join([*PYTHON, "biaslab.pipeline.job", str(schedule.order_file(output[0]))])


def job_summary(wildcards, output):
    return schedule.describe(output[0])


def publish_command(wildcards, output):
    return shlex.join([*PYTHON, "biaslab.tracking.publish"])


def export_command(wildcards, output):
    return " && ".join(shlex.join(["cp", schedule.exports[path].source, path]) for path in output)


def export_caption(wildcards, output):
    record = schedule.records.current(schedule.exports[output[0]].run.folder)
    return record["notes"].get("caption", "") if record else ""


def export_kinds():
    """Where each kind of file goes, and its endings. `snakemake --report` shows the first."""
    for study in (name for name, plan in schedule.plans.items() if not plan.standalone):
        folder = RESULTS / study
        yield study, "figures", folder / "figures", [".png", ".pdf", ".csv"]
        yield study, "tables", folder / "tables", [".md", ".tex"]
        yield study, "results", folder, [".csv"]


def export_names(study, folder):
    """A pattern for the files that a study exports into a folder, without their endings."""
    paths = map(Path, schedule.exported_paths([study]))
    return one_of({path.stem for path in paths if path.parent == folder})


def export_inputs(pattern, endings):
    return lambda wildcards: schedule.export_inputs(
        [pattern.format(**wildcards) + ending for ending in endings]
    )


def audit_copy(name):
    """The run that holds an audit's files, and the folder that they go to."""
    return schedule.plans[PREFIX + name].outputs[0], out_folder(name, schedule.config.audits[name])


def audit_inputs(wildcards):
    return delivery_inputs(wildcards.job)


@cache
def delivery_inputs(name):
    run, out = audit_copy(name)
    is_current = is_delivered(schedule.records.current(run.folder), out)
    return schedule.copy_inputs(jobs.receipt("audit", "export", name), run, is_current)


def delivery_command(wildcards, output):
    run, out = audit_copy(wildcards.job)
    return shlex.join([*PYTHON, "biaslab.audit._delivery", str(STORE / run.folder), str(out)])


@cache
def manifest():
    return make_manifest(schedule.plans, schedule.page, schedule.config.tracking_uri)


def track_inputs(wildcards):
    exported = schedule.exported_paths(schedule.requested) + [str(PAGE)] * schedule.has_studies
    for name in schedule.config.audits:
        if PREFIX + name in schedule.requested:
            delivery_inputs(name)  # So that the schedule knows whether it will run.
            exported.append(jobs.receipt("audit", "export", name))
    return schedule.inputs([TRACKED], exported, not is_published(manifest(), schedule.records))


def refuse_part(wildcards):
    with plain_errors():
        if wildcards.target.startswith(PREFIX):
            raise unknown_audit(wildcards.target, schedule.config)
        raise unknown_part(wildcards.target, schedule.plans)


def start():
    with plain_errors():
        schedule.start()
    write_json(MANIFEST, manifest())
    if schedule.is_forced("track", TRACKED):
        mark_unpublished()


def publish_failures():
    if failures.collect():
        subprocess.run([*PYTHON, "biaslab.tracking.publish"])


def say_where_to_look():
    for name in schedule.config.audits:
        if (report := audit_copy(name)[1] / "report.html").is_file():
            logger.info(f"The audit {name} is in {report}.")
    if PAGE.is_file() and schedule.has_studies:
        logger.info(f"Open {PAGE}, or browse the runs with `biaslab ui` (`make ui` in a clone).")
