"""A backbone in the config. A bare name stands for `{name: ...}`."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from biaslab._settings import Count, Nullable, Numeric, Resources, Settings


class BackboneSettings(Settings):
    """`name` is a hub name or a folder, and `revision` a hub model's branch, tag or commit.

    Each split is cut into `shards` parts, which run as parallel jobs with these `resources`.
    """

    name: Annotated[str, Field(min_length=1)]
    revision: Nullable[str] = None
    image_size: Nullable[Count] = None
    crop: bool = True
    max_tokens: Nullable[Count] = None
    pooling: Literal["auto", "first", "mean"] = "auto"
    # Training holds every shard open, and systems limit a process's open files.
    shards: Annotated[int, Field(ge=1, le=128), Numeric] = 1
    batch_size: Count = 32
    resources: Resources = Resources()

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value
