"""The commands that look after a results folder: status, prune, reproduce and publish."""

import json
from dataclasses import asdict
from functools import reduce
from typing import TYPE_CHECKING, Annotated

import typer

from biaslab._errors import UserError, plain_errors
from biaslab.cli import listings
from biaslab.pipeline.garbage import collect_rarely
from biaslab.pipeline.paths import STORE

if TYPE_CHECKING:
    from biaslab.workspace.configs import UsedConfig

# Snakemake's flags take several values each, and these commands accept the same words.
TAKES_CONFIG = {"allow_extra_args": True, "ignore_unknown_options": True}
CONFIG_USAGE = "[OPTIONS] [--configfile FILE ...] [--config KEY=VALUE ...]"

_TrackingUri = Annotated[
    str | None, typer.Option(help="The MLflow store. Default: the one that `biaslab run` uses.")
]


def status(
    context: typer.Context,
    verify: Annotated[
        bool, typer.Option("--verify", help="Also read every stored file against its checksum.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print all of it as JSON.")] = False,
) -> None:
    """List what is done, running, failed and stale, and what made each job stale.

    It goes by the config of the last run, with its files as they read now, unless you name one.
    Targets narrow it, as they do `biaslab run`. The exit status is 1 only if --verify finds damage.
    """
    collect_rarely()
    from biaslab.workspace import configs
    from biaslab.workspace import status as standing

    with plain_errors():
        if verify:
            _require_store()
        targets: list[str] = []
        used = _named_config(context, targets) or configs.latest()
        found = standing.status_of(used, configs.audits(), targets)
        files, damaged = standing.verify() if verify else (0, {})
    if as_json:
        print(json.dumps(asdict(found) | ({"damaged": damaged} if verify else {}), indent=1))
    else:
        print(
            *listings.status(found), *(listings.damage(files, damaged) if verify else ()), sep="\n"
        )
    raise typer.Exit(bool(damaged))


def prune(
    context: typer.Context,
    delete: Annotated[bool, typer.Option("--delete", "--yes", help="Remove it.")] = False,
    each: Annotated[bool, typer.Option("--list", help="Name every folder.")] = False,
    only: Annotated[
        bool, typer.Option("--only", help="Give up the runs of all configs but one.")
    ] = False,
) -> None:
    """Show what no current config uses in the store, and its size. Only --delete removes it.

    Current are the configs that have been run here, any that you name, and the audits. With
    --only, they are the one that you name, or else the last run's, and the audits.
    """
    collect_rarely()
    from biaslab.workspace import configs
    from biaslab.workspace import prune as pruning

    with plain_errors():
        _require_store()
        named = _named_config(context)
        if not (configs.remembered() or (named and only)):
            raise UserError(
                "This store does not say which configs it was built with. Name the one to keep, "
                "as in --only --configfile config/config.yaml, or run it once more."
            )
        others = configs.audits() if only else configs.remembered()
        kept = list({str(used): used for used in [named or configs.latest(), *others]}.values())
        if delete:
            pruning.keep_others_out()
        unused = pruning.find_unused(kept, print, only=only)
        print(*listings.unused(kept, unused, each), sep="\n", flush=True)
        if delete:
            pruning.remove(unused)
    if unused:
        print("Removed. MLflow keeps its own copies." if delete else "Add --delete to remove it.")


def reproduce(
    run: Annotated[
        str,
        typer.Argument(
            metavar="KEY_OR_RUN_ID",
            help="A stored run's key or folder, or the id of its MLflow run.",
        ),
    ],
    tracking_uri: _TrackingUri = None,
) -> None:
    """Compute a stored run again from its record, and report any difference.

    The store is left as it is. The exit status is 1 if anything differs.
    """
    collect_rarely()
    from biaslab.workspace import reproduce as reproducing

    differs = False
    with plain_errors():
        _require_store()
        for record in reproducing.find_runs(run, tracking_uri):
            print(STORE / record["spec"]["folder"], flush=True)
            outcome = reproducing.reproduce(record)
            print(*listings.reproduction(outcome), sep="\n", flush=True)
            differs |= bool(outcome.differences)
    raise typer.Exit(differs)


def publish(tracking_uri: _TrackingUri = None) -> None:
    """Publish the last run's results to MLflow, and restore whatever is missing there."""
    collect_rarely()
    from biaslab.tracking.publish import publish_again

    with plain_errors():
        publish_again(tracking_uri)


def _require_store() -> None:
    if not STORE.is_dir():
        raise UserError(
            f"There is no {STORE} here. Start with `biaslab run`, "
            "or change to the folder where you ran it."
        )


def _named_config(context: typer.Context, targets: list[str] | None = None) -> "UsedConfig | None":
    """A command that takes `targets` gets them in that list."""
    from biaslab.cli.options import config_file, parse_setting, split_arguments
    from biaslab.pipeline.config.nested import overlaid
    from biaslab.workspace.configs import UsedConfig

    found = split_arguments(context.args)
    stray = [*found.others, *found.targets]
    if targets is not None:
        targets += [word for word in stray if not word.startswith("-")]
        stray = [word for word in stray if word not in targets]
    if stray:
        context.fail(f"No such option or argument: {stray[0]}")
    if not (found.files or found.settings):
        return None
    files = [str(config_file(name)) for name in found.files]
    return UsedConfig(files, reduce(overlaid, map(parse_setting, found.settings), {}))
