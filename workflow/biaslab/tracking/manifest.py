"""What to publish, and whether it has been. Snakemake reads this at load, without MLflow."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from biaslab.pipeline import failures
from biaslab.pipeline.files import digest, read_json, write_json
from biaslab.pipeline.paths import STATE
from biaslab.pipeline.spec import Plan, Run
from biaslab.pipeline.store import Records
from biaslab.tracking.location import artifact_root, resolve_uri, sqlite_file

MANIFEST = STATE / "manifest.json"
_PUBLISHED = STATE / "published.json"

Manifest = dict[str, Any]


def make_manifest(plans: Mapping[str, Plan], page: Run, tracking_uri: str | None) -> Manifest:
    return {
        "tracking_uri": tracking_uri,
        "page": page.folder,
        "studies": {
            name: {
                "title": plan.title,
                "headlines": list(plan.headlines),
                "experiments": {key: asdict(value) for key, value in plan.experiments.items()},
                "runs": [_describe(run) for run in plan.runs],
            }
            for name, plan in plans.items()
        },
    }


def is_published(manifest: Manifest, records: Records) -> bool:
    database = sqlite_file(resolve_uri(manifest["tracking_uri"]))
    if database is not None and not database.is_file():
        return False
    return bool((read_json(_PUBLISHED) or {}).get("fingerprint") == _fingerprint(manifest, records))


def mark_published(manifest: Manifest, records: Records, links: Mapping[str, str]) -> None:
    uri = digest(resolve_uri(manifest["tracking_uri"]))
    write_json(
        _PUBLISHED, {"fingerprint": _fingerprint(manifest, records), "uri": uri, "links": links}
    )


def published_links(uri: str) -> dict[str, str]:
    """Each study's address inside the UI, if this store is the one last published to."""
    published = read_json(_PUBLISHED) or {}
    return published["links"] if published.get("uri") == digest(uri) else {}


def last_configured_uri() -> str | None:
    return (read_json(MANIFEST) or {}).get("tracking_uri")


def mark_unpublished() -> None:
    _PUBLISHED.unlink(missing_ok=True)


def _describe(run: Run) -> dict[str, Any]:
    return {
        "folder": run.folder,
        "stage": run.stage,
        "family": run.family,
        "trial": run.trial and run.trial.name,
        "group": run.trial and replace(run.trial, seed=None).name,
        "experiment": run.trial and run.trial.experiment,
        "exports": dict(run.exports),
        "shown_in": list(run.shown_in),
    }


def _fingerprint(manifest: Manifest, records: Records) -> str:
    uri = resolve_uri(manifest["tracking_uri"])
    folders = [manifest["page"]]
    for name, study in manifest["studies"].items():
        folders += [run["folder"] for run in study["runs"]] + failures.stored(name)
    root = artifact_root(uri)
    return digest([uri, root and [str(root), root.is_dir()], records.digests(folders)])
