"""What each job asks a scheduler for, at first and when it is tried again."""

from collections.abc import Mapping
from typing import Any

from biaslab.pipeline.config.loading import Config
from biaslab.pipeline.plan.jobs import Job
from biaslab.pipeline.plan.spec import Run
from biaslab.pipeline.stages import GPU_STAGES, SHORT_STAGES

Needs = dict[str, Any]

# Megabytes and minutes for one job of each stage, unless its runs say otherwise.
_DEFAULTS = {
    "download": (1000, 1440),
    "generate": (1000, 10),
    "extract": (4000, 60),
    "train": (3000, 60),
    "evaluate": (3000, 30),
    "figure": (1500, 10),
    "report": (1500, 10),
}
# A kill that gives no reason is most often the kernel's, for memory.
_DOUBLED = {"memory": "mem_mb", "killed": "mem_mb", "time": "runtime"}
# The same job would end the same way, or is not wanted.
FINAL_CAUSES = ("error", "cancelled")


def first_needs(job: Job, config: Config) -> Needs:
    """By Snakemake's names. None asks for nothing."""
    mem_mb, runtime = _DEFAULTS[job.stage]
    wants_gpu = config.device == "cuda" if config.request_gpu is None else config.request_gpu
    can_use_gpu = job.stage in GPU_STAGES and any(r.device in ("auto", "cuda") for r in job.runs)
    defaults = {"threads": 1, "mem_mb": mem_mb, "runtime": runtime}
    defaults["gpu"] = int(wants_gpu and can_use_gpu)
    asked = [_asked_by(run, config) for run in job.runs]
    needs: Needs = {
        name: max(each.get(name, default) for each in asked) or None
        for name, default in defaults.items()
    }
    slurm, has_gpu = config.slurm, bool(needs["gpu"])
    model = slurm.gpu_model if has_gpu else None
    if model and not _suits_executor(model):
        needs["slurm_extra"], needs["gpu"], model = f"-G {model}:{needs['gpu']}", None, None
    return (
        {"slurm_extra": None}
        | needs
        | {
            "gpu_model": model,
            "slurm_partition": (has_gpu and slurm.gpu_partition) or slurm.partition,
            "slurm_account": slurm.account,
        }
    )


def _asked_by(run: Run, config: Config) -> Mapping[str, int]:
    own = config.resources.get(run.algorithm or "") if run.stage == "train" else None
    return {**run.resources, **(own.given() if own else {})}


def resource_names(config: Config) -> list[str]:
    """A name that a rule declares hides --default-resources, so only those in use are declared."""
    slurm = config.slurm
    optional = {
        "gpu_model": slurm.gpu_model,
        "slurm_extra": slurm.gpu_model and not _suits_executor(slurm.gpu_model),
        "slurm_partition": slurm.partition or slurm.gpu_partition,
        "slurm_account": slurm.account,
    }
    return ["mem_mb", "runtime", "gpu", *(name for name, value in optional.items() if value)]


def _suits_executor(gpu_model: str) -> bool:
    """Slurm allows a hyphen, as in a100-80gb, and Snakemake's executor does not."""
    return "-" not in gpu_model


def asks_for_gpu(needs: Needs) -> bool:
    return bool(needs["gpu"] or needs["slurm_extra"])


def needs_after(needs: Needs, cause: str) -> Needs:
    if cause == "gpu_memory" and not asks_for_gpu(needs):  # It shared its card.
        return needs | {"gpu": 1}
    return needs | {_DOUBLED[cause]: 2 * needs[_DOUBLED[cause]]} if cause in _DOUBLED else needs


def short_groups(jobs: Mapping[str, Job]) -> dict[str, str]:
    """Output -> group, for the jobs that are too short to be worth a place in a queue each.

    A group's jobs have as many short jobs before them, so none waits for another.
    """
    levels: dict[str, int] = {}
    short = {
        output
        for output, job in jobs.items()
        if job.stage in SHORT_STAGES and not any(run.resources for run in job.runs)
    }

    def level(output: str) -> int:
        if output not in levels:
            before = (level(each) + (each in short) for each in jobs[output].upstream)
            levels[output] = max(before, default=0)
        return levels[output]

    return {output: f"short_{jobs[output].study}_{level(output)}" for output in short}
