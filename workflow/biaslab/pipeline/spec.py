"""What a study plans: runs, each with a key that covers all that its result depends on."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from biaslab.pipeline.code import code_digests
from biaslab.pipeline.files import checksum, digest
from biaslab.pipeline.settings import Settings

STAGES = ("generate", "train", "evaluate", "figure", "report")


@dataclass(frozen=True)
class Trial:
    """One method, setting and seed: a row label in metrics.csv, and a child run in MLflow."""

    experiment: str
    method: str
    settings: Mapping[str, str | int | float]
    seed: int | None = None

    @property
    def name(self) -> str:
        words = [v if isinstance(v, str) else f"{k}={v:g}" for k, v in self.settings.items()]
        seed = [] if self.seed is None else [f"seed={self.seed}"]
        return " ".join(dict.fromkeys([self.experiment, self.method, *words, *seed]))


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """One call of `entry`, a `module:function` that takes a Task and fills a folder in the store.

    calls: further functions that the entry looks up by role, such as a registry's method.
    files: outside files whose content the result depends on.
    job: runs of one study and stage with the same job share a process. It is in no key.
    batched: the entry takes a list of Tasks that differ only in their seed.
    shared: stored where other studies find it.
    exports: file name -> where its copy goes, relative to results/.
    shown_in: the experiments whose MLflow run shows the exported files.
    """

    study: str
    stage: str
    name: str
    entry: str
    job: str
    params: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, "Run"] = field(default_factory=dict)
    calls: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)
    trial: Trial | None = None
    device: str | None = None
    batched: bool = False
    shared: bool = False
    exports: Mapping[str, str] = field(default_factory=dict)
    shown_in: tuple[str, ...] = ()

    @cached_property
    def _own_parts(self) -> dict[str, Any]:
        return {
            "entry": self.entry,
            "params": self.params,
            "calls": self.calls,
            "code": code_digests([self.entry, *self.calls.values()]),
            "files": {role: checksum(path) for role, path in self.files.items()},
            "trial": self.trial and dict(vars(self.trial)),
            "device": self.device,
        }

    @cached_property
    def key(self) -> str:
        # A list, because the order of the inputs is the order of a table's rows.
        inputs = [(role, run.key) for role, run in self.inputs.items()]
        return digest([self._own_parts, inputs])[:16]

    @cached_property
    def family(self) -> str:
        """The key without the seed. Runs of one family can be computed together."""
        parts = {**self._own_parts, "trial": self.trial and {**vars(self.trial), "seed": None}}
        return digest([parts, {role: run.family for role, run in self.inputs.items()}])[:16]

    @cached_property
    def folder(self) -> str:
        """The run's place, relative to the store."""
        readable = re.sub(r"[^A-Za-z0-9_.]+", "-", self.name.replace("=", ""))[:120]
        return f"{'shared' if self.shared else self.study}/{self.stage}/{readable}-{self.key}"

    @cached_property
    def spec(self) -> dict[str, Any]:
        """All that a job needs to know, as JSON. The record keeps it."""
        return {
            "key": self.key,
            "family": self.family,
            "folder": self.folder,
            "stage": self.stage,
            "name": self.name,
            "batched": self.batched,
            "inputs": {role: run.folder for role, run in self.inputs.items()},
            **self._own_parts,
        }


@dataclass(frozen=True)
class Experiment:
    """A group of trials: a parent run in MLflow."""

    question: str
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Plan:
    """A study's experiments and the runs that it ends in. Their inputs are planned with them.

    `introduction` explains the claims' terms in the report. `headlines` are the metrics that
    MLflow's table of runs shows.
    """

    title: str
    introduction: str = field(default="", kw_only=True)
    experiments: Mapping[str, Experiment]
    outputs: list[Run]
    headlines: tuple[str, ...] = ()

    @cached_property
    def runs(self) -> list[Run]:
        return with_inputs(self.outputs)


@dataclass(frozen=True)
class Study:
    """A section of the config, and the function that turns the whole config into a plan."""

    settings: type[Settings]
    plan: Callable[[Any], Plan]


def with_inputs(runs: Iterable[Run]) -> list[Run]:
    """The runs and all that they depend on, each once, inputs first."""
    ordered: dict[str, Run] = {}

    def visit(run: Run) -> None:
        if run.folder not in ordered:
            for source in run.inputs.values():
                visit(source)
            ordered[run.folder] = run

    for run in runs:
        visit(run)
    return list(ordered.values())
