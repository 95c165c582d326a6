"""The `audits` section of the config. `biaslab audit` fills in one entry from its flags."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from biaslab._settings import Conflict, Count, Nullable, Resources, Seed, Settings

# An audit's target and MLflow experiment are its name after this.
PREFIX = "audit_"
# `biaslab audit` sets this key, and then no study is planned, since it knows no study's config.
AUDITS_ONLY = "_audits_only"

Method = Literal[
    "erm",
    "class_balanced",
    "xrm",
    "reweighted_linear",
    "reweighted_trees",
    "blind_linear",
    "blind_trees",
    "contrast",
    "average",
]
Kind = Literal["number", "date", "duration", "category", "code", "identifier", "text"]
_WITHOUT_GROUPS = get_args(Method)[:3]
_FOR_TABLES = ("reweighted_trees", "blind_linear", "blind_trees")


def _as_list(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value in (None, "") else [value]


_Names = Annotated[list[str], BeforeValidator(_as_list)]


class AuditSettings(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # A column may be named 1.

    file: str
    label: str
    group: _Names = Field(default_factory=list)
    split: Nullable[str] = None
    drop: _Names = Field(default_factory=list)
    id: Nullable[str] = None
    text: Nullable[str] = None
    image: Nullable[str] = None
    features: Nullable[str] = None
    predictions: Nullable[str] = None
    kinds: dict[str, Kind] = Field(default_factory=dict)
    seed: Seed = 0
    method: Nullable[Method] = None

    backbone: Nullable[str] = None
    image_size: Nullable[Count] = None
    root: Nullable[str] = None

    columns: _Names = Field(default_factory=list)
    separator: Nullable[str] = None
    encoding: Nullable[str] = None
    sheet: Nullable[str] = None

    out: Nullable[str] = None
    publish: bool = False
    resources: Resources = Resources()

    @property
    def kind(self) -> str:
        """What the model takes: table, text, image or features."""
        return next(iter(self._kinds_given()), "table")

    def _kinds_given(self) -> list[str]:
        return [key for key in ("text", "image", "features") if getattr(self, key)]

    @model_validator(mode="after")
    def _inputs_are_of_one_kind(self) -> Self:
        if len(kinds := self._kinds_given()) > 1:
            raise Conflict(kinds[1], f"give {kinds[0]} or {kinds[1]}, not both.")
        if self.backbone and self.kind not in ("text", "image"):
            raise Conflict("backbone", "it encodes texts or images. Name their column too.")
        for key in ("image_size", "root"):
            if getattr(self, key) and not self.image:
                raise Conflict(key, "only images have this. Name their column too.")
        return self

    @model_validator(mode="after")
    def _method_applies(self) -> Self:
        if self.method == "xrm" and self.group:
            raise Conflict("method", "xrm guesses the groups. Leave out either it or the group.")
        if self.method and self.method not in _WITHOUT_GROUPS and not self.group:
            raise Conflict("method", f"{self.method} needs a group. Name one, or ask for xrm.")
        if self.method in _FOR_TABLES and self.kind != "table":
            raise Conflict("method", f"{self.method} is for tables. Try reweighted_linear.")
        return self
