"""The `compare` section of the config: one entry for each comparison."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from biaslab._registry import METHODS, METRICS
from biaslab._settings import (
    Conflict,
    Count,
    Distinct,
    Named,
    NoRepeats,
    Nullable,
    Resources,
    Settings,
    blank_is_none,
    one_of,
)
from biaslab.studies.compare.measures import OWN_MEASURES
from biaslab.studies.compare.recipes import Contender

PARTS = ("differences", "settings", "cost")
_MOST_DRAWS = 1000

if TYPE_CHECKING:
    MeasureName = str
else:
    MeasureName = one_of(lambda: [*OWN_MEASURES, *METRICS])


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _by_name(methods: Any) -> Any:
    """`all`, a list and an empty entry all stand for methods with their defaults."""
    methods = list(METHODS) if methods == "all" else _listed(methods)
    if isinstance(methods, list):
        return {str(name): {} for name in methods}
    if isinstance(methods, Mapping):
        return {name: blank_is_none(entry) or {} for name, entry in methods.items()}
    return methods


def _environments(value: Any) -> Any:
    return value if value == "each" else _listed(blank_is_none(value))


def _model(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value or {}


_One = BeforeValidator(_listed)
_Rule = Literal[
    "training_domains", "leave_one_out", "worst_group", "worst_class", "last_step", "oracle"
]
_Split = Literal["training", "validation"]


class ComparisonSettings(Settings):
    """`model`, `training` and `methods` may hold ranges, so recipes.py checks them as it draws."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # An environment may be named 1.

    dataset: str
    methods: Annotated[Named[dict[str, Any]], Field(min_length=1), BeforeValidator(_by_name)]
    model: Annotated[dict[str, Any], BeforeValidator(_model)] = Field(default={})
    training: dict[str, Any] = Field(default={})
    hold_out: Annotated[Literal["each"] | Distinct[str] | None, BeforeValidator(_environments)] = (
        None
    )
    withhold: Annotated[list[_Split], NoRepeats, _One] = Field(default=[])
    draws: Annotated[Count, Field(le=_MOST_DRAWS)] = 1
    score_every: Nullable[Count] = None
    selection: Annotated[Distinct[_Rule], _One] = Field(default=["training_domains"])
    metrics: Nullable[Annotated[Distinct[MeasureName], _One]] = None
    rank: Nullable[Count] = None
    checkpoint_every: Nullable[Count] = None
    resources: Resources = Resources()

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if "leave_one_out" in self.selection and not self.hold_out:
            raise Conflict("selection", "leave_one_out needs environments. Set hold_out: each.")
        if "leave_one_out" in self.selection and self.withhold:
            raise Conflict(
                "selection", "leave_one_out reads the environments, which are withheld. Drop one."
            )
        return self

    def contender(self, label: str) -> Contender:
        """The entry of `methods`, with what it starts from."""
        return self._contender(f"methods.{label}", label, self.methods[label], (label,))

    def _contender(
        self, key: str, name: str, entry: Mapping[str, Any], chain: tuple[str, ...]
    ) -> Contender:
        options = dict(entry)
        algorithm, start = options.pop("algorithm", name), blank_is_none(options.pop("start", None))
        if not isinstance(algorithm, str) or algorithm not in METHODS:
            near = get_close_matches(str(algorithm).lower(), list(METHODS), n=1, cutoff=0)
            raise Conflict(
                key,
                f"there is no method {algorithm!r}. Did you mean {near[0]}? "
                "docs/reference/methods.md lists them. An entry with a name of its own says which "
                "it is, as in `algorithm: erm`.",
            )
        first = None
        if isinstance(start, Mapping):
            first = self._contender(f"{key}.start", "", start, chain)
        elif str(start) in self.methods and start not in chain:
            first = self._contender(f"methods.{start}", start, self.methods[start], (*chain, start))
        elif start is not None:
            first = self._contender(f"{key}.start", start, {}, chain)
        training, model = options.pop("training", None) or {}, _model(options.pop("model", None))
        if not (isinstance(training, Mapping) and isinstance(model, Mapping)):
            raise Conflict(key, "`training` and `model` are sections, as in training: {steps: 9}.")
        freeze = str(options.pop("freeze", False)).lower()
        if freeze not in ("true", "false") or (freeze == "true" and not first):
            raise Conflict(f"{key}.freeze", "it is true or false, and true needs a `start`.")
        if first and model:
            raise Conflict(f"{key}.model", "it takes over the model of its `start`. Set it there.")
        own_model = first.model if first else {**self.model, **model}
        return Contender(
            key,
            algorithm,
            options,
            {**self.training, **training},
            own_model,
            first,
            freeze == "true",
            frozenset({*map("training.{}".format, training), *map("model.{}".format, model)}),
        )


def settings() -> Any:
    return Named[ComparisonSettings]
