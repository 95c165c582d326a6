"""The `simplicity` section of the config."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from biaslab.methods._registry import FINDERS, METHODS
from biaslab.pipeline.settings import (
    Conflict,
    Count,
    Distinct,
    NonNegative,
    Nullable,
    Numeric,
    Positive,
    Seed,
    Settings,
    Several,
    Share,
    Sweep,
)

if TYPE_CHECKING:
    MethodName = str
    FinderName = str
else:
    MethodName = Literal[tuple(name for name in METHODS if name != "erm")]
    FinderName = Literal[tuple(FINDERS)]

ExperimentName = Literal["ifm", "point_mass", "ntk", "slabs", "digits", "collage", "width"]
Rows = Annotated[int, Field(ge=20), Numeric]
DigitPair = Annotated[
    Distinct[Annotated[int, Field(ge=0, le=9), Numeric]], Field(min_length=2, max_length=2)
]
_NoRepeats = AfterValidator(lambda values: list(dict.fromkeys(values)))


def _as_int(value: object) -> object:
    """Nested --config values arrive as text."""
    return int(value) if isinstance(value, str) and value.isdecimal() else value


Pool = Annotated[Literal[1, 2, 4, 7], BeforeValidator(_as_int)]


class Setup(Settings):
    """How to train on one data set, how to find P there, and which methods join ERM."""

    learning_rate: Positive
    weight_decay: NonNegative
    steps: Count
    rank: Count | Literal["auto"]
    finder: FinderName
    other_finders: Annotated[list[FinderName], _NoRepeats]
    methods: Annotated[list[MethodName], _NoRepeats]
    members: Several
    tolerance: Nullable[Share]

    def require_rank_below(self, dimension: int, prefix: str = "", whose: str = "") -> None:
        if self.rank != "auto" and self.rank >= dimension:
            raise Conflict(
                f"{prefix}rank",
                f"{self.rank} would leave none of the {dimension} input directions{whose} "
                "outside P. "
                f"Allowed: 1 to {dimension - 1}, or auto.",
            )

    def require_enough_weights(self, rows: int) -> None:
        uses_weights = "weights_svd" in (self.finder, *self.other_finders)
        if uses_weights and self.rank != "auto" and self.rank > rows:
            raise Conflict(
                "rank",
                f"weights_svd cannot find {self.rank} directions in a layer of {rows} units. "
                f"Allowed: 1 to {rows}, or auto.",
            )


class NetworkSetup(Setup):
    width: Count

    @model_validator(mode="after")
    def _rank_fits_width(self) -> Self:
        self.require_enough_weights(self.width)
        return self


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
    other_margins: Annotated[list[Positive], _NoRepeats]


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
            if unfit := [name for name in setup.methods if METHODS[name].needs_shift]:
                allowed = [n for n, m in METHODS.items() if not m.needs_shift and n != "erm"]
                raise Conflict(
                    f"{regime}.methods",
                    f"{unfit[0]} needs inputs with the simple feature shuffled, and plain digits "
                    f"have no planted feature. Allowed: {', '.join(allowed)}.",
                )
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


class MethodOptions(Settings):
    spectral_decoupling: SpectralDecoupling
    more_decay: MoreDecay
    noise_augmentation: NoiseAugmentation
    dbat: Dbat
    divdis: Divdis


class Simplicity(Settings):
    experiments: Distinct[ExperimentName]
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

    @model_validator(mode="after")
    def _rank_fits_width_sweep(self) -> Self:
        if "width" in self.experiments:
            pixels = (28 // self.width.pool) ** 2
            self.digits.rich.require_rank_below(pixels, "digits.rich.", " of the width sweep")
            self.digits.lazy.require_rank_below(pixels, "digits.lazy.", " of the width sweep")
        return self
