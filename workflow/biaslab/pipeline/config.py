"""Lay the user's config over the defaults, and validate the result."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import ValidationError, create_model

from biaslab._errors import UserError
from biaslab.pipeline.config_errors import explain
from biaslab.pipeline.paths import WORKFLOW
from biaslab.pipeline.settings import Nullable, Seed, Settings, Sweep

DEFAULTS = WORKFLOW / "config" / "config.yaml"


class Config(Settings):
    """The top level. Each study adds a section under its own name."""

    seeds: Sweep[Seed]
    device: Literal["auto", "cpu", "cuda"]
    data_dir: Nullable[str]
    tracking_uri: Nullable[str]

    def shareable(self) -> dict[str, Any]:
        """The config as JSON, without the password that a tracking URI may hold."""
        uri = self.tracking_uri and without_password(self.tracking_uri)
        return self.model_dump(mode="json") | {"tracking_uri": uri}


def load_config(
    overlay: Mapping[str, Any],
    sections: Mapping[str, type[Settings]],
    overlay_files: Iterable[str | Path] = (),
) -> Config:
    """`overlay` is what Snakemake made of --config and of --configfile's `overlay_files`."""
    for path in overlay_files:
        read_config_file(Path(path))
    fields: dict[str, Any] = {name: (section, ...) for name, section in sections.items()}
    model = create_model("Config", __base__=Config, **fields)
    try:
        return model.model_validate(merge(read_config_file(DEFAULTS), overlay))
    except ValidationError as error:
        raise UserError(explain(error, model)) from None


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Sections merge key by key; any other value, a list too, is replaced."""
    merged = dict(base)
    for key, value in overlay.items():
        is_section = isinstance(base.get(key), Mapping)
        if is_section and isinstance(value, Mapping):
            merged[key] = merge(base[key], value)
        elif not (is_section and value is None):
            merged[key] = value
    return merged


def read_config_file(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        # JSON may be indented with tabs, which YAML forbids.
        text = text.expandtabs() if text.lstrip().startswith("{") else text
        _refuse_repeated_keys(yaml.compose(text, yaml.SafeLoader), path)
        content = yaml.safe_load(text) or {}
    except OSError as error:
        raise UserError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"The config file {path} is not UTF-8. Save it as UTF-8.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise UserError(
            f"The config file {path} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}"
            f": {getattr(error, 'problem', error)}. Write `key: value`, and indent with spaces."
        ) from None
    if not isinstance(content, dict):
        raise UserError(f"The config file {path} must hold `key: value` lines, like `seeds: [0]`.")
    return content


def without_password(uri: str) -> str:
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1:***@", uri)


def _refuse_repeated_keys(node: yaml.Node | None, path: Path) -> None:
    """YAML readers keep the last of two equal keys, which would drop settings without a word."""
    if not isinstance(node, yaml.MappingNode):
        return
    lines: dict[str, int] = {}
    for key, value in node.value:
        name, line = str(key.value), key.start_mark.line + 1
        if name in lines:
            raise UserError(
                f"The config file {path} sets {name} twice, on lines {lines[name]} and {line}. "
                "Merge the two."
            )
        lines[name] = line
        _refuse_repeated_keys(value, path)
