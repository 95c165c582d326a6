"""How to train on one data set: the part of the config that every experiment has."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from biaslab._settings import (
    Conflict,
    Count,
    NonNegative,
    Nullable,
    Positive,
    Settings,
    Several,
    Share,
)
from biaslab.methods._registry import FINDERS
from biaslab.methods._registry import METHODS as OWN_METHODS
from biaslab.studies.shared.added_methods import added_methods

METHODS = OWN_METHODS | added_methods("biaslab.methods", OWN_METHODS)

if TYPE_CHECKING:
    MethodName = str
    FinderName = str
else:
    MethodName = Literal[tuple(name for name in METHODS if name != "erm")]
    FinderName = Literal[tuple(FINDERS)]

NoRepeats = AfterValidator(lambda values: list(dict.fromkeys(values)))
FinderNames = Annotated[list[FinderName], NoRepeats]
MethodNames = Annotated[list[MethodName], NoRepeats]


class Setup(Settings):
    """How to train on one data set, how to find P there, and which methods join ERM."""

    learning_rate: Positive
    weight_decay: NonNegative
    steps: Count
    rank: Count | Literal["auto"]
    finder: FinderName
    other_finders: FinderNames
    methods: MethodNames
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

    def require_no_shift(self, prefix: str, reason: str) -> None:
        if unfit := [name for name in self.methods if METHODS[name].needs_shift]:
            allowed = [n for n, m in METHODS.items() if not m.needs_shift and n != "erm"]
            raise Conflict(
                f"{prefix}methods",
                f"{unfit[0]} needs inputs with the simple feature shuffled, and {reason}. "
                f"Allowed: {', '.join(allowed)}.",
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
