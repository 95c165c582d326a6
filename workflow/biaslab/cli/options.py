"""Read --config and --configfile in Snakemake's form, for every command that takes them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from biaslab._errors import UserError
from biaslab.cli.repeated_flags import CONFIG, CONFIG_FLAGS
from biaslab.pipeline.config.credentials import set_aside_in, setting_value
from biaslab.pipeline.config.nested import nest
from biaslab.pipeline.paths import RESULTS, WORKFLOW
from biaslab.studies.registry import study_names


@dataclass
class Arguments:
    """`targets` has only those that stood among the settings or files. `others` has the rest."""

    targets: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)


def split_arguments(arguments: Sequence[str]) -> Arguments:
    found, flag = Arguments(), ""
    for argument in _split_flags(arguments):
        flag = argument if argument.startswith("-") else flag
        if flag not in CONFIG_FLAGS:
            found.others.append(argument)
        elif argument != flag and _is_target(argument):
            found.targets.append(argument)
        elif argument != flag:
            (found.settings if flag in CONFIG else found.files).append(argument)
    return found


def parse_setting(setting: str) -> dict[str, Any]:
    """a.b=1 as {"a": {"b": "1"}}. Validation turns text into numbers."""
    key, equals, text = setting.partition("=")
    if not equals or not re.fullmatch(r"[A-Za-z_][\w-]*\w", key.split(".")[0]):
        shown = "an address alone" if re.search("@|://", setting) else repr(setting)
        raise UserError(
            f"--config takes KEY=VALUE, such as device=cpu or 'seeds=[0,1]', not {shown}. "
            "Quote a value that holds spaces."
        )
    return set_aside_in(nest(key, setting_value(text)))


def config_file(name: str) -> Path:
    """The user's file, or else the one that ships under that name, such as config/smoke.yaml."""
    path = Path(name)
    if not path.exists() and path.parent.name == "config" and (WORKFLOW / path).is_file():
        return WORKFLOW / path
    return path


def _is_target(argument: str) -> bool:
    is_export = Path(argument).is_relative_to(RESULTS) and not argument.endswith((".yaml", ".yml"))
    # The parts of a study depend on the config, so they are known here only by their form.
    owners = "|".join([*study_names(), "audit"])
    is_part = re.fullmatch(rf"({owners})_\w+", argument) and not Path(argument).is_file()
    return argument in ("all", *study_names()) or is_export or bool(is_part)


def _split_flags(arguments: Sequence[str]) -> Iterator[str]:
    for argument in arguments:
        flag, equals, value = argument.partition("=")
        yield from (flag, value) if equals and flag in CONFIG_FLAGS else (argument,)
