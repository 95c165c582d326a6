"""Hand the schedule's jobs to Snakemake: their resources, groups and orders, and their retries."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from biaslab.pipeline.files import digest, write_json
from biaslab.pipeline.runner import failures
from biaslab.pipeline.runner.attempts import CAUSES, job_id
from biaslab.pipeline.snakemake.needs import (
    FINAL_CAUSES,
    Needs,
    asks_for_gpu,
    first_needs,
    needs_after,
    resource_names,
    short_groups,
)
from biaslab.pipeline.snakemake.orders import ORDERS, Outline
from biaslab.pipeline.snakemake.schedule import JobSchedule
from biaslab.pipeline.store.records import read_record


class Dispatcher:
    """`workflow` is Snakemake's. `causes` gathers those of the attempts that were tried again."""

    def __init__(self, schedule: JobSchedule, workflow: Any, say: Callable[[str], object]) -> None:
        self._schedule, self._workflow, self._say = schedule, workflow, say
        self._attempts: dict[str, list[Needs]] = {}
        self._given_up: dict[str, str] = {}
        self.causes: list[str] = []
        studies = [name for name, plan in schedule.plans.items() if not plan.standalone]
        self.outline = Outline(
            stages=schedule.rules(),
            exports={study: schedule.exported_paths([study]) for study in studies},
            targets=list(schedule.targets),
            plans=list(schedule.plans),
            resources=resource_names(schedule.config),
            cores=workflow.resource_settings.cores,
            config_digest=digest(schedule.config.shareable()),
        )

    def inputs(self, receipt: str) -> list[Any]:
        return self._schedule.job_inputs(receipt)

    def describe(self, receipt: str) -> str:
        return self._schedule.describe(receipt)

    def group(self, receipt: str) -> str | None:
        return self._groups.get(receipt)

    def needs(self, receipt: str, attempt: int) -> Needs:
        """Snakemake's asking about a new attempt is the only sign that it tries a job again."""
        if receipt not in self._attempts:
            job = self._schedule.jobs[receipt]
            self._attempts[receipt] = [first_needs(job, self._schedule.config)]
        asked = self._attempts[receipt]
        if len(asked) < attempt and self._workflow.attempt < attempt:
            asked.append(self._after_failure(receipt, asked[-1]))
            with suppress(OSError):  # On a full disk the old order serves.
                self._write_order(receipt)
        return asked[-1]

    def write_orders(self) -> list[str]:
        """For the jobs that will run. Returns their receipts."""
        shutil.rmtree(ORDERS, ignore_errors=True)
        self.outline.save()
        outputs = (str(path) for job in self._workflow.dag.needrun_jobs() for path in job.output)
        receipts = [output for output in outputs if output in self._schedule.jobs]
        for receipt in receipts:
            self._write_order(receipt)
        return receipts

    @cached_property
    def _groups(self) -> dict[str, str]:
        is_asked_for = "short" in self._workflow.group_settings.group_components
        return short_groups(self._schedule.jobs) if is_asked_for else {}

    def _write_order(self, receipt: str) -> None:
        needs = self.needs(receipt, 1)
        sharing = "alone" if asks_for_gpu(needs) else "shared"
        order = self._schedule.order(receipt) | {
            "needs": needs,
            "group": self.group(receipt),
            "sharing": sharing if self._workflow.local_exec else "allotted",
            "given_up": self._given_up.get(receipt),
        }
        write_json(self.outline.order_file(receipt), order, indent=None)

    def _after_failure(self, receipt: str, needs: Needs) -> Needs:
        job = self._schedule.jobs[receipt]
        # Now, because Snakemake deletes the log before the next attempt.
        causes = failures.collect(job_id(job.study, job.stage, job.name))
        self.causes += causes
        if receipt in self._given_up or not (causes or self._is_unfinished(receipt)):
            return needs
        cause = causes[0] if causes else "unstarted"
        is_queued = not self._workflow.local_exec and job.stage != "download"
        if is_queued and cause in FINAL_CAUSES:
            # A retry cannot be called off, so it ends at once, and waits for no GPU.
            self._given_up[receipt] = (
                f"{CAUSES[cause]}, so it is not run again. `biaslab status` shows its log."
            )
            partition = self._schedule.config.slurm.partition
            return (
                needs
                | {"slurm_partition": partition}
                | dict.fromkeys(("gpu", "gpu_model", "slurm_extra"))
            )
        needs = needs_after(needs, cause)
        self._say(
            f"{job.rule} {job.name} failed. {CAUSES[cause]}. "
            f"Trying again with mem_mb={needs['mem_mb']} and runtime={needs['runtime']}"
            + (f" and gpu={needs['gpu']}." if needs["gpu"] else ".")
        )
        return needs

    def _is_unfinished(self, receipt: str) -> bool:
        """A group is tried again whole, with the jobs that had succeeded."""
        return any(read_record(run.folder) is None for run in self._schedule.jobs[receipt].runs)
