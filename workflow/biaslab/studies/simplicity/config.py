"""The `simplicity` section of the config."""

from typing import TYPE_CHECKING, Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from biaslab._settings import (
    Conflict,
    Count,
    Distinct,
    Named,
    NonNegative,
    Numeric,
    Positive,
    Seed,
    Settings,
    Several,
    Share,
    Sweep,
)
from biaslab.studies.shared.added_methods import with_options
from biaslab.studies.simplicity.real_config import COMBINED, RealData
from biaslab.studies.simplicity.setups import METHODS, NetworkSetup, NoRepeats, Setup

ExperimentName = Literal["ifm", "point_mass", "ntk", "slabs", "digits", "collage", "width"]
Rows = Annotated[int, Field(ge=20), Numeric]
DigitPair = Annotated[
    Distinct[Annotated[int, Field(ge=0, le=9), Numeric]], Field(min_length=2, max_length=2)
]


def _as_int(value: object) -> object:
    """Nested --config values arrive as text."""
    return int(value) if isinstance(value, str) and value.isdecimal() else value


Pool = Annotated[Literal[1, 2, 4, 7], BeforeValidator(_as_int)]


class Ifm(NetworkSetup):
    dimension: Several
    rows: Rows
    margin: Positive
    control_margin: Positive

    @model_validator(mode="after")
    def _rank_fits(self) -> Self:
        self.require_rank_below(self.dimension)
        return self


class PointMass(Ifm):
    other_margins: Annotated[list[Positive], NoRepeats]


class Ntk(Settings):
    dimensions: Sweep[Several]
    margins: Sweep[Positive]


class SlabSet(Settings):
    simple_slabs: Annotated[Literal[2, 3, 5, 7], BeforeValidator(_as_int)]
    complex_slabs: Annotated[Literal[3, 5, 7], BeforeValidator(_as_int)]
    noise: Share
    dimension: Several


class Slabs(NetworkSetup):
    sets: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], SlabSet]
    rows: Rows

    @model_validator(mode="after")
    def _sets_fit(self) -> Self:
        if not self.sets:
            raise Conflict("sets", "no set is left. Keep one, or take slabs out of experiments.")
        for slab_set in self.sets.values():
            self.require_rank_below(slab_set.dimension)
        return self


class LinearSetup(Setup):
    @model_validator(mode="after")
    def _rank_fits_classes(self) -> Self:
        self.require_enough_weights(10)
        return self


class Digits(Settings):
    rich: NetworkSetup
    lazy: NetworkSetup
    linear: LinearSetup

    @model_validator(mode="after")
    def _setups_apply(self) -> Self:
        for regime, setup in self:
            setup.require_rank_below(28 * 28, f"{regime}.")
            setup.require_no_shift(f"{regime}.", "plain digits have no planted feature")
        return self


class Collage(NetworkSetup):
    easy: DigitPair
    hard: DigitPair
    rows: Rows
    pool: Pool

    @model_validator(mode="after")
    def _rank_fits(self) -> Self:
        self.require_rank_below(2 * (28 // self.pool) ** 2)
        return self


class Width(Settings):
    widths: Sweep[Count]
    pool: Pool


class Sgd(Settings):
    batch_size: Count
    momentum: Share
    warmup: Share


class Subspace(Settings):
    pairs: Count
    threshold: Annotated[float, Field(ge=0, le=100), Numeric]
    max_rank: Count
    refine_steps: Count


class Corruptions(Settings):
    gaussian: Sweep[Positive]
    impulse: Sweep[Annotated[float, Field(gt=0, le=1), Numeric]]
    blur: Sweep[Positive]


class SpectralDecoupling(Settings):
    strength: NonNegative


class MoreDecay(Settings):
    factor: Positive


class NoiseAugmentation(Settings):
    level: NonNegative


class Dbat(Settings):
    members: Several
    strength: NonNegative


class Divdis(Settings):
    heads: Several
    diversity: NonNegative
    marginal: NonNegative


class _OwnOptions(Settings):
    spectral_decoupling: SpectralDecoupling
    more_decay: MoreDecay
    noise_augmentation: NoiseAugmentation
    dbat: Dbat
    divdis: Divdis


if TYPE_CHECKING:
    MethodOptions = _OwnOptions
else:
    MethodOptions = with_options(_OwnOptions, METHODS)


class Simplicity(Settings):
    experiments: Annotated[list[ExperimentName], NoRepeats]
    data_seed: Seed
    snapshots: Several
    sgd: Sgd
    subspace: Subspace
    corruptions: Corruptions
    methods: MethodOptions
    ifm: Ifm
    point_mass: PointMass
    ntk: Ntk
    slabs: Slabs
    digits: Digits
    collage: Collage
    width: Width
    real_data: Named[RealData] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _experiments_have_names_of_their_own(self) -> Self:
        if not self.experiments and not self.real_data:
            raise Conflict("experiments", "name at least one, or add one to real_data.")
        for name in self.real_data:
            if name in (*get_args(ExperimentName), "search", COMBINED):
                raise Conflict(f"real_data.{name}", "the study uses that name. Choose another.")
        return self

    @model_validator(mode="after")
    def _rank_fits_width_sweep(self) -> Self:
        if "width" in self.experiments:
            pixels = (28 // self.width.pool) ** 2
            self.digits.rich.require_rank_below(pixels, "digits.rich.", " of the width sweep")
            self.digits.lazy.require_rank_below(pixels, "digits.lazy.", " of the width sweep")
        return self
