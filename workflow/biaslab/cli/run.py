"""Hand over to Snakemake, with the Snakefile that this installation carries."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from biaslab.cli.options import config_file, parse_setting, split_arguments
from biaslab.pipeline.config.credentials import set_aside_in_argument
from biaslab.pipeline.config.files import read_config_file
from biaslab.pipeline.paths import WORKFLOW
from biaslab.pipeline.snakemake.command import SNAKEMAKE, with_snakefile


def run_workflow(arguments: Sequence[str]) -> None:
    """In a new process image, so that `ps` no longer shows a credential among the arguments."""
    others = [argument for argument in arguments if argument != "--verbose"]
    is_plain = {"--verbose", "-n", "--dry-run", "--dryrun"} & {*arguments}
    command = SNAKEMAKE if is_plain else with_snakefile("biaslab.cli.progress")
    os.execv(sys.executable, [*command, *_workflow_profile(), *snakemake_arguments(others)])


def snakemake_arguments(arguments: Sequence[str]) -> list[str]:
    """Check what Snakemake would answer with a traceback, before it reads the Snakefile.

    Repeated --config and --configfile flags add up, where Snakemake would keep only the last.
    """
    found = split_arguments(arguments)
    settings = [_nested(setting) for setting in found.settings]
    # Snakemake refuses a file that is all comments.
    files = [str(path) for path in map(config_file, found.files) if read_config_file(path)]
    return [
        *found.targets,
        *_with_profiles(found.others),
        *(["--config", *settings] if settings else []),
        *(["--configfile", *files] if files else []),
    ]


def _nested(setting: str) -> str:
    """a.b=1 as a={"b": "1"}, the form that Snakemake takes."""
    ((top, value),) = parse_setting(setting).items()
    is_flat = setting.startswith(f"{top}=")
    return set_aside_in_argument(setting) if is_flat else f"{top}={json.dumps(value)}"


def _workflow_profile() -> list[str]:
    """Snakemake would take any file or folder named `default` for it, such as an audit's output."""
    own = Path("profiles/default")
    profile = own if own.exists() else WORKFLOW / own
    return [f"--workflow-profile={profile}"] if Path("default").exists() else []


def _with_profiles(arguments: Sequence[str]) -> Iterator[str]:
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if argument.startswith("--profile="):
            yield f"--profile={_profile(argument.partition('=')[2])}"
        else:
            yield _profile(argument) if before == "--profile" else argument


def _profile(name: str) -> str:
    """The user's own profile of that name, or else the one that ships, such as slurm."""
    from platformdirs import site_config_path, user_config_path

    short = name.removeprefix("profiles/").rstrip("/")
    places = [Path(name), Path("profiles", short)]
    places += [find("snakemake") / name for find in (user_config_path, site_config_path)]
    places += [WORKFLOW / "profiles" / short]
    found = (place for place in places if place.is_file() or any(place.glob("*.yaml")))
    return str(next(found, name))
