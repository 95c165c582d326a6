"""Find and read config files, without pydantic, which is slow to import."""

from pathlib import Path
from typing import Any

import yaml

from biaslab._errors import UserError
from biaslab.pipeline.files import read_json
from biaslab.pipeline.paths import STORE, WORKFLOW

DEFAULTS = WORKFLOW / "config" / "config.yaml"
# The configs that have been run in this folder. workspace/configs.py keeps it.
LEDGER = STORE / "configs.json"
# libyaml's is ten times as fast, but PyYAML can be built without it.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def files_run_here() -> list[Path]:
    """The latest last."""
    return [DEFAULTS, *(Path(file) for used in read_json(LEDGER) or [] for file in used["files"])]


def read_config_file(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        # JSON may be indented with tabs, which YAML forbids.
        text = text.expandtabs() if text.lstrip().startswith("{") else text
        _refuse_repeated_keys(yaml.compose(text, _LOADER), path)
        content = yaml.load(text, _LOADER) or {}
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
