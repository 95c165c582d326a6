"""Take credentials out of settings as they enter, so that all later code has only addresses.

They wait in the process's environment, which the downloader and the publisher inherit.
"""

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import yaml

from biaslab._addresses import may_hold_credential, split_credential
from biaslab._errors import UserError

_VARIABLE = "BIASLAB_CREDENTIALS"
_ADDRESS_KEYS = ("tracking_uri", "mirrors")
_PROSE_KEYS = ("credit", "title")


def set_aside(url: str) -> str:
    """The address alone. `as_given` has the rest."""
    address, credential = split_credential(url)
    if credential:
        urls = [*(other for other in as_given(address) if other != url), url]
        os.environ[_VARIABLE] = json.dumps(_held() | {address: urls})
    return address


def as_given(address: str) -> list[str]:
    """The address with each credential that was set aside for it, the latest last."""
    return _held().get(address, [])


def set_aside_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    return dict(_with_urls_changed(settings, set_aside))


def set_aside_in_argument(argument: str) -> str:
    """For a word of a command line, such as the KEY=VALUE of --config."""
    flag = next((flag for flag in ("--config=", "-C=", "-C") if argument.startswith(flag)), "")
    key, equals, text = argument.removeprefix(flag).partition("=")
    if not equals or key.startswith("-"):
        return argument
    value = setting_value(text)
    clean = set_aside_in({key: value})[key]
    return argument if clean == value else f"{flag}{key}={json.dumps(clean)}"


def setting_value(text: str) -> Any:
    """As Snakemake reads what follows the = of --config."""
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        return text


def without_credentials(settings: Mapping[str, Any]) -> dict[str, Any]:
    """For settings that are stored, or were. It keeps no credential, and refuses nothing."""

    def address(url: str) -> str:
        try:
            return split_credential(url)[0]
        except UserError:
            return ""

    return dict(_with_urls_changed(settings, address))


def _held() -> dict[str, list[str]]:
    return dict(json.loads(os.environ.get(_VARIABLE, "{}")))


def _with_urls_changed(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    """Under any key, since a message about a misplaced URL would quote it."""
    if isinstance(value, Mapping):
        return {name: _with_urls_changed(v, change, f"{key}.{name}") for name, v in value.items()}
    if isinstance(value, list):
        return [_with_urls_changed(each, change, key) for each in value]
    last = key.rpartition(".")[2]
    if not isinstance(value, str) or last in _PROSE_KEYS:
        return value
    if last == "artifact_location" and re.fullmatch(r"(wasbs|abfss)://[\w-]+@[^?@]*", value):
        return value  # Azure names a container before the @.
    try:
        return change(value) if last in _ADDRESS_KEYS or may_hold_credential(value) else value
    except UserError as error:
        raise UserError(f"{key[1:]}: {error}") from None
