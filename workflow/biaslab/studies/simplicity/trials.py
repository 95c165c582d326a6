"""Turn one data set and one setup into train and evaluate runs, for every method and seed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from biaslab.methods._registry import FINDERS
from biaslab.pipeline.plan.spec import Run, Trial
from biaslab.studies.simplicity.config import Setup, Simplicity
from biaslab.studies.simplicity.setups import METHODS

STUDY_NAME = "simplicity"
PACKAGE = "biaslab.studies.simplicity"


@dataclass(frozen=True)
class Case:
    """`settings` label its rows in metrics.csv. `job` names the process that computes it.

    A point of a `sweep` skips the corruptions, the snapshots and the rank curve beyond its rank.
    """

    experiment: str
    settings: Mapping[str, Any]
    data: Run
    setup: Setup
    job: str
    images: bool = False
    centre: bool = False
    sweep: bool = False

    def with_setup(self, **changes: Any) -> "Case":
        return replace(self, setup=self.setup.model_copy(update=changes))


@dataclass(frozen=True)
class Planner:
    study: Simplicity
    seeds: Sequence[int]
    device: str

    def evaluations(self, case: Case) -> Iterator[Run]:
        for seed in self.seeds:
            erm = self._train(case, "erm", seed)
            yield self._evaluate(case, erm, "weights")
            yield self._subspace(case, erm)
            if case.experiment == "ifm":
                yield self._evaluate(case, erm, "neurons", {"margin": case.settings["margin"]})
            for trained in [erm, *(self._train(case, m, seed, erm) for m in case.setup.methods)]:
                yield from self._scores(case, trained)

    def _scores(self, case: Case, trained: Run) -> Iterator[Run]:
        kinds = None if case.images else {"gaussian"}
        corruptions = {} if case.sweep else self.study.corruptions.model_dump(include=kinds)
        yield self._evaluate(case, trained, "accuracy", {"corruptions": corruptions})
        if case.experiment == "digits":
            yield self._evaluate(case, trained, "validation")

    def _train(self, case: Case, name: str, seed: int, erm: Run | None = None) -> Run:
        method, setup = METHODS[name], case.setup
        trial = Trial(case.experiment, name, case.settings, seed)
        recipe = {
            "regime": case.settings["regime"],
            **setup.model_dump(include={"width", "learning_rate", "weight_decay", "steps"}),
            **self.study.sgd.model_dump(),
            "centre": case.centre,
        }
        params: dict[str, Any] = {
            "recipe": recipe,
            "options": self._options(case, name),
            "split": method.split,
        }
        calls = {"method": method.function}
        if name == "orthop":
            calls |= FINDERS[setup.finder]
            params |= self._refinement([setup.finder])
        return Run(
            study=STUDY_NAME,
            stage="train",
            name=trial.name,
            job=case.job,
            entry=f"{PACKAGE}.train:train",
            params=params,
            inputs={"data": case.data, **({"first": erm} if erm and method.extends_erm else {})},
            calls=calls,
            trial=trial,
            device=self.device,
            batched=True,
        )

    def _options(self, case: Case, method: str) -> dict[str, Any]:
        setup = case.setup
        rank_rule = self.study.subspace.model_dump(include={"threshold", "max_rank"})
        options = {
            "erm": {"snapshots": 2 if case.sweep else self.study.snapshots},
            "independent": {"members": setup.members},
            "orthop": {
                "members": setup.members,
                "tolerance": setup.tolerance,
                **(rank_rule if setup.rank == "auto" else {"rank": setup.rank}),
            },
            **self.study.methods.model_dump(),
        }
        return options.get(method, {})

    def _refinement(self, finders: Sequence[str]) -> dict[str, int]:
        refines = any("refiner" in FINDERS[name] for name in finders)
        return {"refine_steps": self.study.subspace.refine_steps} if refines else {}

    def _subspace(self, case: Case, erm: Run) -> Run:
        finders = list(dict.fromkeys([case.setup.finder, *case.setup.other_finders]))
        params = {
            "rank": case.setup.rank,
            "finders": finders,
            **self.study.subspace.model_dump(exclude={"refine_steps"}),
            **self._refinement(finders),
        }
        if case.sweep and case.setup.rank != "auto":
            params["max_rank"] = case.setup.rank
        calls = {f"{name}/{role}": f for name in finders for role, f in FINDERS[name].items()}
        run = self._evaluate(case, erm, "subspace", params)
        return replace(run, calls={**run.calls, **calls})

    def _evaluate(
        self, case: Case, trained: Run, kind: str, params: Mapping[str, Any] | None = None
    ) -> Run:
        return Run(
            study=STUDY_NAME,
            stage="evaluate",
            name=f"{trained.name} {kind}",
            job=case.job,
            entry=f"{PACKAGE}.evaluate.{kind}:{kind}",
            params=params or {},
            inputs={"data": case.data, "model": trained},
            trial=trained.trial,
            device=self.device,
        )
