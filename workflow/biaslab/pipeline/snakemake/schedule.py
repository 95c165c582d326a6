"""Tell Snakemake which jobs to run, by comparing the plan with the store.

Snakemake's own triggers miss imported modules and config that changed back, and they fire on file
times. So a job whose results are out of date is forced, and the inputs of any other are `ancient`.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from biaslab.pipeline.config.loading import Config
from biaslab.pipeline.plan.jobs import Job, group_into_jobs
from biaslab.pipeline.plan.spec import SHARED, Plan, Run, with_inputs
from biaslab.pipeline.plan.targets import ALL_STUDIES, named_targets, page_run
from biaslab.pipeline.store.exports import Export, planned_exports
from biaslab.pipeline.store.planned import PlannedRecords, planned_runs

_OF_EVERY_STUDY = ("generate", "train", "evaluate", "figure", "report")


class JobSchedule:
    """`workflow` and `ancient` are Snakemake's. Its DAG exists once input functions are called.

    `wanted` holds targets that a workflow which uses this one as a module has asked for.
    """

    def __init__(
        self,
        config: Config,
        plans: Mapping[str, Plan],
        workflow: Any,
        ancient: Callable[[str], Any],
    ) -> None:
        self.config, self.plans, self.targets = config, plans, named_targets(plans)
        self._workflow, self._ancient = workflow, ancient
        # A workflow that uses this one as a module may rename its rules.
        self._rule_name: Callable[[str], str] = workflow.modifier.modify_rulename
        self._is_module = not workflow.modifier.is_main_snakefile()
        self.planned = planned_runs(plans)
        self._running: dict[str, bool] = {}
        self.wanted: set[str] = set()
        self.records = PlannedRecords(self.planned, restamp=not workflow.output_settings.dryrun)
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
        asked = {rule.name for rule in self._workflow.dag.targetrules}
        named = [n for n in self.targets if n in self.wanted or self._rule_name(n) in asked]
        # Another workflow's own `all` may have the same name as ours.
        is_everything = "all" in self.wanted if self.wanted else self._rule_name("all") in asked
        return named if named and not is_everything else list(self.plans)

    @cached_property
    def page(self) -> Run:
        """The report: the requested studies and parts, and any other that is complete."""
        shown = [name for name in self.targets if name in self.requested or self._complete[name]]
        return page_run(self.config, self.plans, [self.targets[name] for name in shown])

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """A job holds only the runs that the targets need."""
        dag = self._workflow.dag
        runs = [*self.planned.values(), self.page]
        wanted = [self.exports.get(str(path)) for path in dag.targetfiles]
        # Another workflow's rules may read any exported file.
        if all(wanted) and (wanted or dag.targetrules) and not self._is_module:
            ends = [export.run for export in wanted if export]
            if dag.targetrules:
                ends += [self.page] * self.has_studies
                ends += [run for name in self.requested for run in self.targets[name][1]]
            needed = {run.folder for run in with_inputs(ends)}
            runs = [run for run in runs if run.folder in needed]
        return group_into_jobs(runs)

    @cached_property
    def exports(self) -> dict[str, Export]:
        return planned_exports([*self.planned.values(), self.page])

    def exported_paths(self, targets: Iterable[str]) -> list[str]:
        return list(planned_exports(run for name in targets for run in self.targets[name][1]))

    def rules(self) -> list[tuple[str, str]]:
        """Each study and stage with a rule. The usual ones exist even if they have no run."""
        studies = [name for name, plan in self.plans.items() if not plan.standalone]
        usual = [(study, stage) for study in studies for stage in _OF_EVERY_STUDY]
        shared = [(SHARED, stage) for stage in ("download", "generate", "extract")]
        planned = [(run.study, run.stage) for run in self.planned.values()]
        return list(dict.fromkeys([*shared, *usual, *planned, (ALL_STUDIES, "report")]))

    def order(self, receipt: str) -> dict[str, Any]:
        job = self.jobs[receipt]
        folders = {run.folder for run in job.runs}
        needed_by = [study for study, used in self._uses.items() if not used.isdisjoint(folders)]
        return job.order(self._forced_runs, self.records.outdated, needed_by)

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
        return self._rule_name(rule) in rules or output in files

    def describe(self, receipt: str) -> str:
        runs = self.jobs[receipt].runs
        return f"{sum(map(self._must_compute, runs))} of {len(runs)} runs to compute"

    @cached_property
    def _uses(self) -> dict[str, set[str]]:
        return {study: {run.folder for run in plan.runs} for study, plan in self.plans.items()}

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
            if self.is_forced(job.rule, job.receipt)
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
