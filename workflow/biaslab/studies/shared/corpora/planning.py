"""The run that stores a data set, by its name. It needs no data, and imports nothing heavy."""

import os
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from biaslab._errors import UserError
from biaslab.data.published.catalogue import SOURCES
from biaslab.pipeline.config.datasets import DatasetSettings
from biaslab.pipeline.config.loading import Config
from biaslab.pipeline.paths import DOWNLOADS
from biaslab.pipeline.plan.spec import SHARED, Run

_PACKAGE = "biaslab.studies.shared.corpora"
_CATALOGUE = "biaslab.data.published.catalogue"
# Enough to read the largest table, and to hash every image of the largest set once.
_RESOURCES = {"mem_mb": 8000, "runtime": 240}


@dataclass(frozen=True)
class CorpusFacts:
    """`kind` is image or text, and `metric` is a name that `official_score` takes."""

    kind: str
    metric: str
    title: str
    has_groups: bool
    has_environments: bool


def corpus_facts(config: Config, name: str) -> CorpusFacts:
    settings = _settings(config, name)
    if settings.form != "source":
        metric = settings.metric or ("worst_group_accuracy" if settings.group else "accuracy")
        known = (bool(settings.group), bool(settings.environment))
        return CorpusFacts(
            "text" if settings.text else "image", metric, settings.title or name, *known
        )
    source = SOURCES[settings.source or name]
    known = (source.has_groups, source.has_groups)
    return CorpusFacts(source.kind, source.metric, settings.title or source.title, *known)


def corpus_run(config: Config, name: str, *, rows: int | None = None) -> Run:
    """The same run for every study. `rows` caps each split, as the set's own `rows` does."""
    settings = _settings(config, name)
    rows = min(filter(None, [rows, settings.rows]), default=None)
    is_own = settings.form != "source"
    parts = (
        _own(name, settings) if is_own else _published(config, settings.source or name, settings)
    )
    return Run(
        study=SHARED,
        stage="generate",
        name=f"{name} rows={rows}" if rows else name,
        job=name,
        params={"rows": rows, **parts.pop("params")},
        registries=(_CATALOGUE,),
        resources=_RESOURCES | settings.resources.given(),
        **parts,
    )


def check_datasets(config: Config) -> None:
    """Also the entries that no study uses, since a misspelt name makes one of those."""
    for name in config.datasets:
        _settings(config, name)


def _own(name: str, settings: DatasetSettings) -> dict[str, Any]:
    """Each place's role is its key in the config."""
    by_split = settings.table if isinstance(settings.table, dict) else {}
    paths = {f"table.{split}": path for split, path in by_split.items()}
    for key in ("folder", "table", "root"):
        if isinstance(path := getattr(settings, key), str):
            paths[key] = path
    places = {role: _path(path) for role, path in paths.items()}
    options = {"credit": f"Your data set {name}.", **settings.options()}
    return {
        "entry": f"{_PACKAGE}.own:from_{settings.form}",
        "params": {"name": name, "options": options, "splits": list(by_split)},
        "places": places,
        "files": {
            role: path
            for role, path in places.items()
            if role.startswith("table") and not path.is_dir()
        },
    }


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111  Path's own raises for an unknown user.


def _published(config: Config, name: str, settings: DatasetSettings) -> dict[str, Any]:
    source = SOURCES[name]
    places = {"data_dir": _path(config.data_dir)} if config.data_dir else {}
    places["downloads"] = DOWNLOADS
    download = Run(
        study=SHARED,
        stage="download",
        name=name,
        job=name,
        entry=f"{_PACKAGE}.download:download",
        params={"source": name, "options": settings.model_dump(include={"mirrors", "verify"})},
        places=places,
    )
    return {
        "entry": f"{_PACKAGE}.published:generate",
        "params": {
            "source": name,
            "options": settings.options(),
            "metric": source.metric,
            "credit": source.credit,
            "md5": [file.md5 for copy in source.copies for file in copy.files],
        },
        "calls": {"loader": source.loader},
        "places": places,
        "after": (download,),
    }


def _settings(config: Config, name: str) -> DatasetSettings:
    settings = config.datasets.get(name)
    if settings is None:
        if name not in SOURCES:
            hint = _nearest(name, [*config.datasets, *SOURCES])
            raise UserError(
                f"There is no data set {name!r}. {hint} Declare your own in `datasets`."
            )
        return DatasetSettings()
    if settings.form != "source":
        return settings
    source = settings.source or name
    if source not in SOURCES:
        raise UserError(
            f"datasets.{name}: {source} is not a published set. {_nearest(source, [*SOURCES])} "
            "For a set of your own, give its `folder` or its `table`."
        )
    for option in ("digits", "photos"):
        if getattr(settings, option) and source != "mnist_cifar":
            raise UserError(f"datasets.{name}.{option}: only mnist_cifar has that. Remove it.")
    return settings


def _nearest(name: str, names: list[str]) -> str:
    near = get_close_matches(name.lower(), names, n=1)
    return f"Did you mean {near[0]}?" if near else f"There are: {', '.join(dict.fromkeys(names))}."
