"""Hand over to Snakemake, with the Snakefile that this installation carries."""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from biaslab._errors import UserError
from biaslab.pipeline.paths import RESULTS, WORKFLOW
from biaslab.pipeline.snakemake_command import SNAKEMAKE
from biaslab.studies.registry import STUDIES

_CONFIG = ("--config", "-C")
_CONFIG_FILE = ("--configfile", "--configfiles")


def run_workflow(arguments: Sequence[str]) -> None:
    os.execv(sys.executable, [*SNAKEMAKE, *snakemake_arguments(arguments)])


def snakemake_arguments(arguments: Sequence[str]) -> list[str]:
    """Check what Snakemake would answer with a traceback, before it reads the Snakefile.

    Repeated --config and --configfile flags add up, where Snakemake would keep only the last.
    """
    targets, others, settings, files = [], [], [], []
    flag = ""
    for argument in _split_flags(arguments):
        flag = argument if argument.startswith("-") else flag
        if flag not in _CONFIG + _CONFIG_FILE:
            others.append(argument)
        elif argument == flag:
            continue
        elif _is_target(argument):
            targets.append(argument)
        elif flag in _CONFIG:
            settings.append(_nested(argument))
        else:
            from biaslab.pipeline.config import read_config_file  # pydantic is slow to import.

            path = _config_file(argument)
            if read_config_file(path):  # Snakemake refuses a file that is all comments.
                files.append(str(path))
    return [
        *targets,
        *others,
        *(["--config", *settings] if settings else []),
        *(["--configfile", *files] if files else []),
    ]


def _is_target(argument: str) -> bool:
    is_export = Path(argument).is_relative_to(RESULTS) and not argument.endswith((".yaml", ".yml"))
    # The parts of a study depend on the config, so they are known here only by their form.
    owners = "|".join([*STUDIES, "audit"])
    is_part = re.fullmatch(rf"({owners})_\w+", argument) and not Path(argument).is_file()
    return argument in ("all", *STUDIES) or is_export or bool(is_part)


def _split_flags(arguments: Sequence[str]) -> Iterator[str]:
    for argument in arguments:
        flag, equals, value = argument.partition("=")
        yield from (flag, value) if equals and flag in _CONFIG + _CONFIG_FILE else (argument,)


def _nested(setting: str) -> str:
    """a.b=1 as a={"b": "1"}, the form that Snakemake takes."""
    key, equals, text = setting.partition("=")
    top, *nested = key.split(".")
    if not equals or not re.fullmatch(r"[A-Za-z_][\w-]*\w", top):
        raise UserError(
            f"--config takes KEY=VALUE, such as device=cpu or 'seeds=[0,1]', not {setting!r}. "
            "Quote a value that holds spaces."
        )
    if not nested:
        return setting
    try:
        value: Any = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        value = text
    for name in reversed(nested):
        value = {name: value}
    return f"{top}={json.dumps(value)}"


def _config_file(name: str) -> Path:
    """The user's file, or else the one that ships under that name, such as config/smoke.yaml."""
    path = Path(name)
    if not path.exists() and path.parent.name == "config" and (WORKFLOW / path).is_file():
        return WORKFLOW / path
    return path
