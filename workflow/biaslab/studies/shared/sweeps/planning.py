"""Turn experiments that list their cases into generate, train and evaluate runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from biaslab.pipeline.plan.outputs import Outputs
from biaslab.pipeline.plan.spec import Experiment, Overview, Plan, Run, Trial
from biaslab.studies.shared.sweeps.cases import SweepCase, scalars
from biaslab.studies.shared.sweeps.columns import pack
from biaslab.studies.shared.sweeps.networks.planning import NetworkExperiment

_PACKAGE = "biaslab.studies.shared.sweeps"


@dataclass(frozen=True)
class SweepExperiment:
    """An experiment. `measure` names a function in the study's evaluate.py.

    Experiments with one `job` share a process. `figures` maps names to `module:function`.
    `problem` replaces the study's.
    """

    cases: Callable[[Any], Iterator[SweepCase]]
    question: str
    measure: str
    job: str
    figures: Mapping[str, str]
    problem: str | None = None


@dataclass(frozen=True, kw_only=True)
class SweepStudy:
    """`problem` and the values of `methods` are `module:function`. `tables` lists experiments.

    `headlines` are the measurements that MLflow gets of a grid. Each run has a few of them.
    Training is in float64, and its iterates are stored as `stored_as`.
    """

    name: str
    title: str
    introduction: str
    overview: Overview | None = None
    data_description: str
    problem: str
    methods: Mapping[str, str]
    experiments: Mapping[str, SweepExperiment | NetworkExperiment]
    tables: Mapping[str, Sequence[str]]
    headlines: tuple[str, ...]
    can_gain_from_gpu: bool = False
    stored_as: str = "float64"

    def plan(self, config: Any) -> Plan:
        settings = getattr(config, self.name)
        chosen = {
            name: each for name, each in self.experiments.items() if name in settings.experiments
        }
        evaluations = {name: list(self._evaluations(name, config)) for name in chosen}
        outputs = Outputs(self.name, f"biaslab.studies.{self.name}", evaluations)
        figures = [
            run
            for experiment, sweep in chosen.items()
            for name, function in sweep.figures.items()
            for run in outputs.figure(name, function, experiment, "figures")
        ]
        tables = [run for name, used in self.tables.items() for run in outputs.table(name, used)]
        dumped = settings.model_dump()
        return Plan(
            self.title,
            introduction=self.introduction,
            overview=self.overview,
            experiments={
                name: Experiment(sweep.question, scalars(settings) | dumped.get(name, {}))
                for name, sweep in chosen.items()
            },
            outputs=[*figures, *tables, *outputs.summaries()],
            headlines=self.headlines,
        )

    def _evaluations(self, experiment: str, config: Any) -> Iterator[Run]:
        sweep = self.experiments[experiment]
        if isinstance(sweep, NetworkExperiment):
            yield from sweep.evaluations(self.name, experiment, config)
            return
        grids: dict[str, list[SweepCase]] = {}
        for case in sweep.cases(getattr(config, self.name)):
            grids.setdefault(case.method, []).append(case)
        problems = {repr(c.problem): c.problem for cases in grids.values() for c in cases}
        data_params = {"cases": len(problems), "problem": pack(list(problems.values()))}
        data_params["description"] = self.data_description
        backend, device = self._engine(config)
        common = {"backend": backend, "stored_as": self.stored_as}
        train_params = {method: _train_params(cases) | common for method, cases in grids.items()}
        evaluate_params = {
            method: _evaluate_params(cases, grids) | {"headlines": list(self.headlines)}
            for method, cases in grids.items()
        }
        measure = f"biaslab.studies.{self.name}.evaluate:{sweep.measure}"

        def run(stage: str, job: str, trial: Trial, **rest: Any) -> Run:
            entry = f"{_PACKAGE}.{stage}:{stage}"
            return Run(
                study=self.name,
                stage=stage,
                name=trial.name,
                entry=entry,
                job=job,
                trial=trial,
                **rest,
            )

        for seed in config.seeds:
            drawn = Trial(experiment, "problems", {}, seed)
            data = run(
                "generate",
                "problems",
                drawn,
                params=data_params,
                calls={"problem": sweep.problem or self.problem},
            )
            trials = {method: Trial(experiment, method, {}, seed) for method in grids}
            trained = {
                method: run(
                    "train",
                    sweep.job,
                    trial,
                    params=train_params[method],
                    inputs={"data": data},
                    calls={"method": self.methods[method]},
                    device=device,
                    varying=("cases", "problem", "training", "data"),
                    batched=True,
                )
                for method, trial in trials.items()
            }
            for method, trial in trials.items():
                others = {c.against: trained[c.against] for c in grids[method] if c.against}
                yield run(
                    "evaluate",
                    sweep.job,
                    trial,
                    params=evaluate_params[method],
                    inputs={"data": data, "model": trained[method], **others},
                    calls={"measure": measure},
                )

    def _engine(self, config: Any) -> tuple[str, str]:
        """A kernel mostly beats a GPU by far, so only `device: cuda` sends them there."""
        if self.can_gain_from_gpu:
            return "torch" if config.backend == "torch" else "auto", config.device
        wants_kernel = config.backend == "compiled" or (
            config.backend == "auto" and config.device != "cuda"
        )
        return ("compiled", "cpu") if wants_kernel else ("torch", config.device)


def _train_params(cases: Sequence[SweepCase]) -> dict[str, Any]:
    return {
        "cases": len(cases),
        "problem": pack([case.problem for case in cases]),
        "training": pack([case.training for case in cases]),
    }


def _evaluate_params(
    cases: Sequence[SweepCase], grids: Mapping[str, Sequence[SweepCase]]
) -> dict[str, Any]:
    params = {"cases": len(cases), "labels": pack([case.labels for case in cases])}
    if cases[0].against:
        params["against"] = pack([_counterpart(case, grids[str(case.against)]) for case in cases])
    return params


def _counterpart(case: SweepCase, others: Sequence[SweepCase]) -> dict[str, Any]:
    index = [other.labels.items() <= case.labels.items() for other in others].index(True)
    return {"method": case.against, "case": index}
