"""The `features` section of the config: shared settings, and what each data set changes."""

from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, create_model, model_serializer, model_validator

from biaslab._settings import (
    Conflict,
    Count,
    Distinct,
    Named,
    NonNegative,
    Numeric,
    Positive,
    Settings,
    Several,
    Sweep,
)
from biaslab.pipeline.config.nested import overlaid
from biaslab.studies.features.registry import ALL_REAL, COLOURED, PENALISED
from biaslab.studies.features.setup import Setup

FlipRate = Annotated[float, Field(gt=0, lt=0.5), Numeric]
_UNSET = Field(None, validate_default=False)


class Rates(Settings):
    alpha: FlipRate
    betas: Annotated[Distinct[FlipRate], Field(min_length=2)]


class TwoBit(Rates):
    control: Rates
    rows: Count
    dimension: Several
    noise: NonNegative
    width: Count
    scale: Positive
    erm_steps: Count
    erm_learning_rate: Positive
    irm_steps: Count
    short_irm_steps: Count
    irm_learning_rate: Positive
    strength: Positive
    weak_strength: Positive
    pretraining_steps: Sweep[Count]
    spurious_starts: Sweep[Positive]


class _Changes(Settings):
    @model_serializer
    def _only_what_was_set(self) -> dict[str, Any]:
        return {key: value for key, value in self if key in self.model_fields_set}


@cache
def _changes_to(section: type[Settings]) -> type[Settings]:
    """The same keys and checks, with every key optional."""
    fields: dict[str, Any] = {}
    for name, field in section.model_fields.items():
        kind = field.rebuild_annotation()
        is_section = isinstance(kind, type) and issubclass(kind, Settings)
        fields[name] = (_changes_to(kind) if is_section else kind, _UNSET)
    return create_model(f"{section.__name__}Changes", __base__=_Changes, **fields)


if TYPE_CHECKING:
    SetupChanges = Settings
else:
    SetupChanges = _changes_to(Setup)


class Features(Setup):
    two_bit: TwoBit
    data: Named[SetupChanges]

    @property
    def setups(self) -> dict[str, Setup]:
        """A data set runs only those of its experiments that the study runs."""
        shared, found = self.model_dump(include=set(Setup.model_fields)), {}
        for name, changes in self.data.items():
            merged = overlaid(shared, changes.model_dump())
            chosen = [each for each in merged["experiments"] if each in self.experiments]
            if set(chosen) - {"two_bit"}:
                own = {"experiments": chosen, "dataset": merged["dataset"] or name}
                found[name] = Setup.model_validate(merged | own)
        return found

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if not self.setups and "two_bit" not in self.experiments:
            raise Conflict(
                "data", "no data set is left for these experiments. Name one, or add two_bit."
            )
        for name in self.data.keys() & {"two_bit", ALL_REAL}:
            raise Conflict(f"data.{name}", "that name is taken by a target. Choose another.")
        for name, setup in self.setups.items():
            _check(setup, f"data.{name}")
        return self


def _check(setup: Setup, key: str) -> None:
    if setup.dataset in COLOURED and (setup.backbone or setup.fine_tune):
        raise Conflict(
            f"{key}.backbone",
            "ColoredMNIST trains its own small network. Set backbone and fine_tune under the "
            "data sets that use them.",
        )
    compared = (
        set(PENALISED) & set(setup.unfrozen.objectives) if "unfrozen" in setup.experiments else ()
    )
    if setup.training.sets_per_batch == 1 and compared:
        raise Conflict(
            f"{key}.training.sets_per_batch",
            f"{min(compared)} compares environments, so a batch needs two. Raise it, or take that "
            "out of unfrozen.objectives.",
        )
    if setup.fine_tune and not setup.backbone:
        raise Conflict(f"{key}.backbone", "fine_tune needs one, such as microsoft/resnet-50.")
    if setup.fine_tune and not setup.training.batch_size:
        raise Conflict(f"{key}.training.batch_size", "fine_tune needs one, such as 32.")
