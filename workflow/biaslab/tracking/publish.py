"""Publish the store to MLflow: `python -m biaslab.tracking.publish`."""

import os
import sys
import uuid

from biaslab.pipeline.config import without_password
from biaslab.pipeline.files import read_json, write_json
from biaslab.pipeline.garbage import collect_rarely
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.store import Records
from biaslab.tracking.audit_entries import AuditEntries
from biaslab.tracking.entries import StudyEntries
from biaslab.tracking.links import runs_link
from biaslab.tracking.location import mlflow_environment, resolve_uri, sqlite_file
from biaslab.tracking.manifest import (
    MANIFEST,
    Manifest,
    is_published,
    mark_published,
    mark_unpublished,
    published_links,
)
from biaslab.tracking.relocate import follow_move


def publish(manifest: Manifest, uri: str) -> int:
    """Returns the number of runs added."""
    os.environ.update(mlflow_environment())
    from biaslab.tracking.publisher import Publisher

    # An audit publishes only itself, and the studies' runs are still there.
    is_partial = all(study.get("standalone") for study in manifest["studies"].values())
    links = published_links(uri) if is_partial else {}
    mark_unpublished()
    if database := sqlite_file(uri):
        database.parent.mkdir(parents=True, exist_ok=True)
    follow_move(uri)
    records, added = Records(), 0
    for name, study in manifest["studies"].items():
        describe = AuditEntries if study.get("standalone") else StudyEntries
        if entries := list(describe(name, study, manifest["page"], records)):
            publisher = Publisher(uri, name, study, _store_id())
            added += publisher.publish(entries)
            links[name] = runs_link(publisher.experiment)
    mark_published(manifest, records, links)
    return added


def _store_id() -> str:
    path = STORE / "id.json"
    if read_json(path) is None:
        write_json(path, uuid.uuid4().hex)
    return str(read_json(path))


def main() -> None:
    manifest = read_json(MANIFEST)
    if manifest is None:
        sys.exit(f"{MANIFEST} is missing. Snakemake writes it on start, so run without --no-hooks.")
    if is_published(manifest, Records()):
        print("MLflow is up to date.")
        return
    uri = resolve_uri(manifest["tracking_uri"])
    try:
        added = publish(manifest, uri)
    except Exception as error:  # Each of MLflow's back ends raises its own kinds.
        sys.exit(
            without_password(f"Could not publish to MLflow at {uri}: {error}")
            + f"\nThe results are safe in {STORE}. Check tracking_uri or MLFLOW_TRACKING_URI "
            "and run again: only publishing is repeated."
        )
    print(f"Added {added} runs to MLflow at {without_password(uri)}.")


if __name__ == "__main__":
    collect_rarely()
    main()
