"""Tell Snakemake which jobs to run, by comparing the plan with the store.

Snakemake's own triggers miss imported modules and config that changed back, and they fire on file
times. So a job whose results are out of date is forced, and the inputs of any other are `ancient`.
"""

import shutil
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from biaslab.pipeline import failures
from biaslab.pipeline.config import Config
from biaslab.pipeline.exports import Export, planned_exports, remove_outdated
from biaslab.pipeline.jobs import ORDERS, Job, group_into_jobs, receipt_of
from biaslab.pipeline.lock import hold_lock
from biaslab.pipeline.paths import PACKAGE, PAGE
from biaslab.pipeline.spec import Plan, Run, with_inputs
from biaslab.pipeline.store import Records

ALL_STUDIES = "all_studies"


class Schedule:
    """`workflow` and `ancient` are Snakemake's. Its DAG exists once input functions are called."""

    def __init__(
        self,
        config: Config,
        plans: Mapping[str, Plan],
        workflow: Any,
        ancient: Callable[[str], Any],
    ) -> None:
        self.config, self.plans = config, plans
        self.records = Records()
        self._workflow, self._ancient = workflow, ancient
        self._running: dict[str, bool] = {}
        # Read everything now, so that bad source or a bad store is reported before any job.
        self._complete = {
            name: all([self.records.current(run.folder) for run in plan.runs])  # noqa: C419
            for name, plan in plans.items()
        }

    @cached_property
    def requested(self) -> list[str]:
        """The studies that the targets name, or all of them."""
        targets = {rule.name for rule in self._workflow.dag.targetrules}
        named = [name for name in self.plans if name in targets]
        return named if named and "all" not in targets else list(self.plans)

    @cached_property
    def page(self) -> Run:
        """The report: the requested studies, and any other that is complete."""
        names = [name for name in self.plans if name in self.requested or self._complete[name]]
        return Run(
            study=ALL_STUDIES,
            shared=True,
            stage="report",
            name="page",
            job="page",
            entry="biaslab.report.page:write_page",
            params={
                "config": self.config.shareable(),
                "studies": [
                    {"name": name, "title": plan.title, "introduction": plan.introduction}
                    for name, plan in self.plans.items()
                    if name in names
                ],
            },
            inputs={
                f"{name}/{index}": run
                for name in names
                for index, run in enumerate(self.plans[name].runs)
            },
            files={"template": PACKAGE / "report" / "page.html.j2"},
            exports={PAGE.name: PAGE.name},
        )

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """When the targets are all files, a job holds only the runs that they need."""
        dag = self._workflow.dag
        wanted = [self.exports.get(str(path)) for path in dag.targetfiles]
        if wanted and all(wanted) and not dag.targetrules:
            needed = {run.folder for run in with_inputs(export.run for export in wanted if export)}
            return group_into_jobs(run for run in self._runs if run.folder in needed)
        return group_into_jobs(self._runs)

    @cached_property
    def exports(self) -> dict[str, Export]:
        return planned_exports(self._runs)

    def exported_paths(self, studies: Iterable[str]) -> list[str]:
        return [path for name in studies for path in planned_exports(self.plans[name].runs)]

    def job_inputs(self, receipt: str) -> list[Any]:
        return self.inputs([receipt], self.jobs[receipt].upstream, self._is_due(receipt))

    def export_inputs(self, paths: list[str]) -> list[Any]:
        source = receipt_of(self.exports[paths[0]].run)
        return self.inputs(paths, [source], any(self._is_due(path) for path in paths))

    def inputs(self, outputs: list[str], upstream: list[str], due: bool) -> list[Any]:
        """Force the job if it is due. If nothing before it runs either, shield it from mtimes."""
        self._forced_by_user  # noqa: B018  Noted before the DAG's forced files gain ours.
        if due:
            self._workflow.dag.forcefiles.update(outputs)
        if due or any(self._will_run(path) for path in upstream):
            return upstream
        return [self._ancient(path) for path in upstream]

    def is_forced(self, rule: str, output: str) -> bool:
        rules, files = self._forced_by_user
        return rule in rules or output in files

    def describe(self, receipt: str) -> str:
        runs = self.jobs[receipt].runs
        return f"{sum(map(self._must_compute, runs))} of {len(runs)} runs to compute"

    def start(self) -> None:
        """Called once before the first job, and never in a dry run."""
        hold_lock()
        failures.collect()
        shutil.rmtree(ORDERS, ignore_errors=True)
        for job in self.jobs.values():
            job.write_order(self._forced_runs)
        remove_outdated(self.exports, self._outdated_exports)

    @cached_property
    def _runs(self) -> list[Run]:
        return [*(run for plan in self.plans.values() for run in plan.runs), self.page]

    @cached_property
    def _forced_by_user(self) -> tuple[set[str], set[str]]:
        dag = self._workflow.dag
        return {rule.name for rule in dag.forcerules}, {str(path) for path in dag.forcefiles}

    @cached_property
    def _forced_runs(self) -> set[str]:
        """Runs of forced jobs, and runs whose exported file was forced by its path."""
        _, files = self._forced_by_user
        return {
            run.folder
            for job in self.jobs.values()
            if self.is_forced(f"{job.stage}_{job.study}", job.receipt)
            for run in job.runs
        } | {export.run.folder for path, export in self.exports.items() if path in files}

    @cached_property
    def _outdated_exports(self) -> set[str]:
        return {
            path for path, export in self.exports.items() if not export.is_current(self.records)
        }

    def _is_due(self, output: str) -> bool:
        if output in self.exports:
            return output in self._outdated_exports
        return not Path(output).exists() or any(map(self._must_compute, self.jobs[output].runs))

    def _must_compute(self, run: Run) -> bool:
        return run.folder in self._forced_runs or not self.records.current(run.folder)

    def _will_run(self, output: str) -> bool:
        if output not in self._running:
            export = self.exports.get(output)
            upstream = [receipt_of(export.run)] if export else self.jobs[output].upstream
            self._running[output] = self._is_due(output) or any(map(self._will_run, upstream))
        return self._running[output]
