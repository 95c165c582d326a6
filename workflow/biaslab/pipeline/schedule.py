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
from biaslab.pipeline.files import digest, write_json
from biaslab.pipeline.jobs import ORDERS, Job, group_into_jobs
from biaslab.pipeline.lock import hold_lock
from biaslab.pipeline.outside import has_changed, remember_checksums
from biaslab.pipeline.spec import SHARED, Plan, Run, with_inputs
from biaslab.pipeline.store import Record, Records
from biaslab.pipeline.targets import ALL_STUDIES, named_targets, page_run

_OF_EVERY_STUDY = ("generate", "train", "evaluate", "figure", "report")


class Schedule:
    """`workflow` and `ancient` are Snakemake's. Its DAG exists once input functions are called."""

    def __init__(
        self,
        config: Config,
        plans: Mapping[str, Plan],
        workflow: Any,
        ancient: Callable[[str], Any],
    ) -> None:
        self.config, self.plans, self.targets = config, plans, named_targets(plans)
        self._workflow, self._ancient = workflow, ancient
        self._planned = {
            r.folder: r for r in with_inputs(r for p in plans.values() for r in p.runs)
        }
        self._outdated_runs: set[str] = set()
        self._running: dict[str, bool] = {}
        self.records = Records(self._saw_other_files)
        # Read everything now, so that bad source or a bad store is reported before any job.
        self._complete = {
            name: all([self.records.current(run.folder) for run in runs])  # noqa: C419
            for name, (_, runs) in self.targets.items()
        }

    @property
    def has_studies(self) -> bool:
        """Whether any is requested. If not, their exports and the page are left as they are."""
        return not all(self.plans[self.targets[name][0]].standalone for name in self.requested)

    @cached_property
    def requested(self) -> list[str]:
        """The studies and parts that the targets name, or else all studies."""
        targets = {rule.name for rule in self._workflow.dag.targetrules}
        named = [name for name in self.targets if name in targets]
        return named if named and "all" not in targets else list(self.plans)

    @cached_property
    def page(self) -> Run:
        """The report: the requested studies and parts, and any other that is complete."""
        shown: dict[str, set[str]] = {}
        for name, (study, runs) in self.targets.items():
            if not self.plans[study].standalone and (
                name in self.requested or self._complete[name]
            ):
                shown.setdefault(study, set()).update(run.folder for run in runs)
        return page_run(self.config, self.plans, shown)

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """A job holds only the runs that the targets need."""
        dag = self._workflow.dag
        runs = [*self._planned.values(), self.page]
        wanted = [self.exports.get(str(path)) for path in dag.targetfiles]
        if all(wanted) and (wanted or dag.targetrules):
            ends = [export.run for export in wanted if export]
            if dag.targetrules:
                ends += [self.page] * self.has_studies
                ends += [run for name in self.requested for run in self.targets[name][1]]
            needed = {run.folder for run in with_inputs(ends)}
            runs = [run for run in runs if run.folder in needed]
        return group_into_jobs(runs)

    @cached_property
    def exports(self) -> dict[str, Export]:
        return planned_exports([*self._planned.values(), self.page])

    def exported_paths(self, targets: Iterable[str]) -> list[str]:
        return list(planned_exports(run for name in targets for run in self.targets[name][1]))

    def rules(self) -> list[tuple[str, str]]:
        """Each study and stage with a rule. The usual ones exist even if they have no run."""
        studies = [name for name, plan in self.plans.items() if not plan.standalone]
        usual = [(study, stage) for study in studies for stage in _OF_EVERY_STUDY]
        shared = [(SHARED, stage) for stage in ("download", "generate", "extract")]
        planned = [(run.study, run.stage) for run in self._planned.values()]
        return list(dict.fromkeys([*shared, *usual, *planned, (ALL_STUDIES, "report")]))

    def order_file(self, receipt: str) -> Path:
        return self.jobs[receipt].order_file(self._config_digest)

    def job_inputs(self, receipt: str) -> list[Any]:
        return self.inputs([receipt], self.jobs[receipt].upstream, self._is_due(receipt))

    def export_inputs(self, paths: list[str]) -> list[Any]:
        source = self._receipts[self.exports[paths[0]].run.folder]
        return self.inputs(paths, [source], any(self._is_due(path) for path in paths))

    def copy_inputs(self, receipt: str, run: Run, is_current: bool) -> list[Any]:
        """For a rule of its own that copies a run out of the store, and leaves a receipt."""
        source, due = self._receipts[run.folder], not (is_current and Path(receipt).exists())
        self._running[receipt] = due or self._will_run(source)
        return self.inputs([receipt], [source], due)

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
        remember_checksums()
        uses = {study: {run.folder for run in plan.runs} for study, plan in self.plans.items()}
        for receipt, job in self.jobs.items():
            needed_by = [study for study in uses if any(r.folder in uses[study] for r in job.runs)]
            order = job.order(self._forced_runs, self._outdated_runs, needed_by)
            write_json(self.order_file(receipt), order)
        if self.has_studies:
            remove_outdated(self.exports, self._outdated_exports)

    def _saw_other_files(self, record: Record) -> bool:
        run = self._planned.get(record["spec"]["folder"]) if "watches" in record else None
        if run and has_changed(record, run.spec["places"]):
            self._outdated_runs.add(run.folder)
            return True
        return False

    @cached_property
    def _config_digest(self) -> str:
        return digest(self.config.shareable())

    @cached_property
    def _receipts(self) -> dict[str, str]:
        return {run.folder: receipt for receipt, job in self.jobs.items() for run in job.runs}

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
            upstream = [self._receipts[export.run.folder]] if export else self.jobs[output].upstream
            self._running[output] = self._is_due(output) or any(map(self._will_run, upstream))
        return self._running[output]
