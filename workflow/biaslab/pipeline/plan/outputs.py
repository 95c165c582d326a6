"""The runs that a study ends in: figures, tables, metrics.csv and claims.csv."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from biaslab.pipeline.plan.spec import Run

_METRICS = "biaslab.report.scores:write_metrics"


def part_metrics(
    study: str, part: str, evaluations: Mapping[str, Run], shown_in: tuple[str, ...] = ()
) -> Run:
    return Run(
        study=study,
        stage="report",
        name=f"metrics_{part}",
        job=f"metrics_{part}",
        entry=_METRICS,
        inputs=evaluations,
        exports={"metrics.csv": f"{study}/metrics_{part}.csv"},
        shown_in=shown_in,
    )


@dataclass(frozen=True)
class Outputs:
    """Makes the last runs of `study`, whose functions are looked up in `package`.

    `evaluations` has the runs of each chosen experiment. An output none of whose experiments was
    chosen is left out.
    """

    study: str
    package: str
    evaluations: Mapping[str, Sequence[Run]]

    def figure(self, name: str, function: str, experiment: str, job: str) -> Iterator[Run]:
        """`function` is a `module:function` under figures/."""
        exports = self._exports("figures/", name, "png", "pdf", "csv")
        return self._shown("figure", job, name, f"figures.{function}", [experiment], exports)

    def table(self, name: str, experiments: Sequence[str], function: str = "") -> Iterator[Run]:
        """`function`, or else `name`, is a function in tables.py."""
        exports = self._exports("tables/", name, "md", "tex")
        entry = f"tables:{function or name}"
        return self._shown("report", "tables", name, entry, experiments, exports)

    def summaries(self) -> Iterator[Run]:
        entries = {"metrics": _METRICS, "claims": f"{self.package}.claims:claims"}
        for name, entry in entries.items():
            yield Run(
                study=self.study,
                stage="report",
                name=name,
                job="tables",
                entry=entry,
                inputs=self._inputs(list(self.evaluations)),
                exports=self._exports("", name, "csv"),
            )

    def targets(
        self, parts: Iterable[str] | Mapping[str, Sequence[str]]
    ) -> dict[str, list[Run | str]]:
        """For Plan.targets: `<study>_<part>` for each experiment, or each named group of them.

        It builds their trials, the figures and tables of those alone, and metrics_<part>.csv.
        """
        groups: Mapping[str, Sequence[str]] = {name: [name] for name in parts}
        if isinstance(parts, Mapping) and parts is not self.evaluations:
            groups = parts
        targets: dict[str, list[Run | str]] = {}
        for part, experiments in groups.items():
            if present := [name for name in experiments if name in self.evaluations]:
                metrics = part_metrics(self.study, part, self._inputs(present), tuple(present))
                targets[f"{self.study}_{part}"] = [*present, metrics]
        return targets

    def _shown(
        self,
        stage: str,
        job: str,
        name: str,
        entry: str,
        experiments: Sequence[str],
        exports: Mapping[str, str],
    ) -> Iterator[Run]:
        if present := [experiment for experiment in experiments if experiment in self.evaluations]:
            yield Run(
                study=self.study,
                stage=stage,
                name=name,
                job=job,
                entry=f"{self.package}.{entry}",
                params={"name": name},
                inputs=self._inputs(present),
                exports=exports,
                shown_in=tuple(present),
            )

    def _inputs(self, experiments: Sequence[str]) -> dict[str, Run]:
        return {run.name: run for experiment in experiments for run in self.evaluations[experiment]}

    def _exports(self, folder: str, name: str, *endings: str) -> dict[str, str]:
        return {f"{name}.{ending}": f"{self.study}/{folder}{name}.{ending}" for ending in endings}
