"""Turn one data set and its setup into runs, for one seed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from biaslab.pipeline.plan.spec import Run, Trial
from biaslab.studies.features.feeds import Feed, feed
from biaslab.studies.features.registry import (
    COLOURED,
    LEARNERS,
    PACKAGE,
    PENALISED,
    REFITS,
    STUDY_NAME,
)
from biaslab.studies.features.setup import METHOD_FUNCTIONS, Setup, Sweeping
from biaslab.studies.shared.backbones.planning import BackboneParts


@dataclass(frozen=True)
class Planner:
    """Each public method is an experiment, and gives its evaluations."""

    config: Any
    name: str
    setup: Setup
    seed: int

    def frozen(self) -> Iterator[Run]:
        for learner in self.setup.frozen.learners:
            yield self._on_frozen(learner)
        if self.setup.dataset in COLOURED:
            trial = self._trial("frozen", "colour_blind")
            params = {"steps": self.setup.erm.steps, "every": self.setup.frozen.every}
            yield self._evaluate(self._train(trial, "whole:colour_blind", params))

    def unfrozen(self) -> Iterator[Run]:
        options = self.setup.unfrozen
        params = options.model_dump(include={"steps", "every", "anneal_steps", "bottleneck"}) | {
            "objectives": _grid(options.objectives, options),
            "training": self._training(learning_rate=options.learning_rate),
        }
        for learner in options.learners:
            trial, inputs = self._trial("unfrozen", learner), {"start": self._learner(learner)}
            yield self._evaluate(self._train(trial, "whole:unfrozen", params, inputs))

    def erm_length(self) -> Iterator[Run]:
        options, feat = self.setup.erm_length, self.setup.feat
        lengths = sorted({*options.steps, sum(feat.lengths())})
        learner = self._learn(self._trial("erm_length", "erm"), {"steps": lengths})
        yield self._evaluate(self._heads(learner, options.objectives), by=["pretraining_steps"])
        yield self._on_frozen("ifeat")

    def rounds(self) -> Iterator[Run]:
        options = self.setup.rounds
        for retention in options.retentions:
            # The stop rule would hide the rounds that this experiment is about.
            changes = {"rounds": self.setup.feat.lengths(options.rounds), "retention": retention}
            trial = self._trial("rounds", "ifeat", retention=retention)
            learner = self._learn(trial, self._options("ifeat") | changes | {"stop_below": None})
            yield self._evaluate(self._heads(learner, options.objectives), by=["round"])

    def groups(self) -> Iterator[Run]:
        groups = self.setup.groups
        options = groups.model_dump() | {"dfr": self.setup.dfr.model_dump()}
        for method in groups.methods:
            params = groups.model_dump(include={"steps", "every"})
            params["options"] = options.get(method, {})
            trial, calls = self._trial("groups", method), {"method": METHOD_FUNCTIONS[method]}
            trained = self._train(trial, "groups:group_method", params, calls=calls)
            yield self._evaluate(trained, by_groups=True)

    def saliency(self) -> Iterator[Run]:
        if self._feed.saliency is None:
            return
        entry, parts = self._feed.saliency
        for learner in ("erm", "ifeat"):
            own = replace(parts, inputs={**parts.inputs, "model": self._learner(learner)})
            yield self._run("evaluate", self._trial("saliency", learner), entry, own)

    @cached_property
    def _feed(self) -> Feed:
        return feed(self.config, self.name, self.setup, self.seed)

    def _trial(self, experiment: str, method: str, **settings: float) -> Trial:
        return Trial(experiment, method, {"data": self.name, **settings}, self.seed)

    def _on_frozen(self, learner: str) -> Run:
        # Round 1 is ERM, which has a row of its own.
        skipped = int(learner in ("feat", "ifeat"))
        heads = self._heads(self._learner(learner), self.setup.frozen.objectives, skipped)
        return self._evaluate(heads)

    def _learner(self, name: str) -> Run:
        return self._learn(self._trial("frozen", name), self._options(name))

    def _options(self, learner: str) -> dict[str, Any]:
        feat = self.setup.feat
        rounds = {"rounds": feat.lengths(), **feat.model_dump(include={"retention", "stop_below"})}
        options: dict[str, dict[str, Any]] = {
            "erm": {"steps": [self.setup.erm.steps]},
            "feat": rounds,
            "ifeat": rounds | feat.model_dump(include={"carry", "include_right"}),
            "bonsai": self.setup.bonsai.model_dump(exclude_none=True),
        }
        return options.get(learner, {})

    def _learn(self, trial: Trial, options: Mapping[str, Any]) -> Run:
        calls = {"learner": LEARNERS[trial.method]}
        return self._train(trial, "learners:features", {"options": options}, calls=calls)

    def _heads(self, learner: Run, objectives: Sequence[str], skipped: int = 0) -> Run:
        """`skipped` is how many of the learner's first stages get no heads."""
        options = self.setup.frozen
        # Heads share one matrix and take plain Adam, whatever trained their features.
        own = options.model_dump(include={"learning_rate", "batch_size"})
        sets = self.setup.training.sets_per_batch
        if options.batch_size and sets and sets > 1:
            own["sets_per_batch"] = sets
        params = {
            "objectives": _grid(objectives, options),
            "training": own | {"l2": self.setup.training.l2, "mixed_precision": False},
            "skipped_stages": skipped,
            **options.model_dump(include={"steps", "every"}),
        }
        calls = {}
        if set(REFITS) & set(objectives):
            params["dfr"], calls["refit"] = (
                self.setup.dfr.model_dump(),
                "biaslab.methods.groups.dfr:refit_head",
            )
        assert learner.trial
        return self._train(learner.trial, "heads:heads", params, {"start": learner}, calls)

    def _training(self, **changes: Any) -> dict[str, Any]:
        training = self.setup.training
        mixed = training.mixed_precision and self.setup.fine_tune
        return training.model_dump() | {"mixed_precision": mixed} | changes

    def _train(
        self,
        trial: Trial,
        entry: str,
        params: Mapping[str, Any],
        inputs: Mapping[str, Run] | None = None,
        calls: Mapping[str, str] | None = None,
    ) -> Run:
        shared = {"training": self._training(), "checkpoint_every": self.setup.checkpoint_every}
        return self._run(
            "train", trial, entry, BackboneParts({**shared, **params}, inputs or {}), calls
        )

    def _run(
        self,
        stage: str,
        trial: Trial,
        entry: str,
        parts: BackboneParts,
        calls: Mapping[str, str] | None = None,
    ) -> Run:
        """A run that builds the model."""
        fed, name = self._feed.parts, f"{trial.name} {entry.partition(':')[2]}"
        return Run(
            study=STUDY_NAME,
            stage=stage,
            name=name,
            job=self._job(name) if stage == "train" else self._evaluate_job,
            entry=f"{PACKAGE}.{stage}.{entry}",
            params={**fed.params, **parts.params},
            inputs={"data": self._feed.data, **fed.inputs, **parts.inputs},
            files={**fed.files, **parts.files},
            places={**fed.places, **parts.places},
            calls={"source": self._feed.source, **(calls or {})},
            resources=self.setup.resources.given() if stage == "train" else self._memory,
            trial=trial,
            device=self.config.device if stage == "train" else None,
        )

    def _evaluate(self, trained: Run, by: Sequence[str] = (), by_groups: bool = False) -> Run:
        assert trained.trial
        start = {role: run for role, run in trained.inputs.items() if role == "start"}
        return Run(
            study=STUDY_NAME,
            stage="evaluate",
            name=f"{trained.trial.name} scores",
            job=self._evaluate_job,
            entry=f"{PACKAGE}.evaluate.scores:scores",
            params={"by": list(by), "by_groups": by_groups, **self._feed.judge_params},
            inputs={"data": self._feed.data, "candidates": trained, **start},
            calls={"judge": self._feed.judge},
            resources=self._memory,
            trial=trained.trial,
        )

    @property
    def _memory(self) -> dict[str, int]:
        return self.setup.resources.model_dump(include={"mem_mb"}, exclude_none=True)

    def _job(self, run: str) -> str:
        """The dearer a training run, the fewer share a job."""
        if self.setup.fine_tune:
            return re.sub(r"\W+", "_", run)
        return self.name if self._is_small else f"{self.name}_seed_{self.seed}"

    @property
    def _evaluate_job(self) -> str:
        """Saliency imports torch, which takes as long as a small set's scores."""
        return "bundled" if self._is_small else self.name

    @property
    def _is_small(self) -> bool:
        return self.setup.dataset in COLOURED and self.setup.digits == "bundled"


def _grid(objectives: Sequence[str], options: Sweeping) -> list[tuple[str, float | None]]:
    strengths: dict[str, Sequence[float | None]] = dict.fromkeys(PENALISED, options.strengths)
    strengths["group_dro"] = options.step_sizes
    return [(name, value) for name in objectives for value in strengths.get(name, [None])]
