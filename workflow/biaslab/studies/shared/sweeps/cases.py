"""How an experiment lists what it runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from biaslab._settings import Settings


@dataclass(frozen=True)
class SweepCase:
    """One run of one method, repeated for every seed.

    labels: its columns in metrics.csv.
    problem: arguments of the study's problem function.
    training: arguments of the method, and of train.py's schedule.
    against: another method, whose case with the same labels this one is measured against.
    """

    method: str
    labels: Mapping[str, Any]
    problem: Mapping[str, Any]
    training: Mapping[str, Any]
    against: str | None


@dataclass(frozen=True)
class CaseMaker:
    """Hands each method only the settings that it reads, so that no other enters its key.

    `problem` and `training` name those settings, and `always_shown` those that label every case.
    """

    problem: Sequence[str]
    training: Mapping[str, Sequence[str]]
    defaults: Mapping[str, Any]
    always_shown: Sequence[str] = ()

    def __call__(
        self, study: Settings, methods: Sequence[str], labels: Mapping[str, Any], **changes: Any
    ) -> Iterator[SweepCase]:
        """Labels override the study's settings of the same name, and changes override both."""
        settings = {**self.defaults, **scalars(study), **labels, **changes}
        problem = _pick(settings, self.problem)
        for method in methods:
            training = _pick(settings, self.training[method])
            shown = _pick(problem | training, self.always_shown)
            shown = {name: value for name, value in shown.items() if value is not None}
            yield SweepCase(method, {**shown, **labels}, problem, training, settings.get("against"))


def scalars(section: Settings) -> dict[str, Any]:
    """A section's settings, without its lists and subsections."""
    return {name: value for name, value in section if not isinstance(value, list | Settings)}


def grid(**axes: Sequence[Any]) -> list[dict[str, Any]]:
    """Every combination of the values."""
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _pick(settings: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: settings[name] for name in names if name in settings}
