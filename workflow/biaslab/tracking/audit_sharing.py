"""How much of an audit an MLflow store gets, and the line that tells the user."""

from collections.abc import Mapping
from typing import Any

from biaslab.pipeline.files import read_json
from biaslab.tracking.location import local_store, resolve_uri
from biaslab.tracking.manifest import MANIFEST, configured_uri


def gets_files(uri: str, audit: Mapping[str, Any]) -> bool:
    """`audit` is its part of the manifest."""
    return bool(local_store(uri) or audit.get("publish"))


def audit_notices(tracking_uri: str | None = None) -> list[str]:
    """What a remote store gets of each audit of the last run. Nothing, for a local store."""
    manifest = read_json(MANIFEST) or {"studies": {}}
    audits = {name: each for name, each in manifest["studies"].items() if each.get("standalone")}
    uri = resolve_uri(tracking_uri or configured_uri(manifest))
    if local_store(uri):
        return []
    return [
        f"MLflow at {uri} gets the settings and scores of {name}"
        + (
            ", and its page, summary and model, which quote your data."
            if gets_files(uri, audit)
            else ". Its page and model stay here, unless you audit with --publish."
        )
        for name, audit in audits.items()
    ]
