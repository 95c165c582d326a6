"""Publish the store to MLflow: `python -m biaslab.tracking.publish`."""

import os

from biaslab._errors import UserError, plain_errors
from biaslab.pipeline.disk import DISK_FULL, is_disk_full
from biaslab.pipeline.files import read_json
from biaslab.pipeline.garbage import collect_rarely
from biaslab.pipeline.lock import locked
from biaslab.pipeline.orders import read_order
from biaslab.pipeline.passwords import without_password
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.store import Records, check_format
from biaslab.tracking import live, published
from biaslab.tracking.audit_entries import AuditEntries
from biaslab.tracking.entries import StudyEntries
from biaslab.tracking.links import runs_link
from biaslab.tracking.location import mlflow_environment, resolve_uri
from biaslab.tracking.manifest import MANIFEST, Manifest
from biaslab.tracking.server import while_it_answers


def publish_again(tracking_uri: str | None) -> None:
    """The last run's results, looking at every run that MLflow has."""
    if (manifest := read_json(MANIFEST)) is None:
        raise UserError(
            "There is nothing to publish here. Start with `biaslab run`, "
            "or change to the folder where you ran it."
        )
    check_format()
    published.forget_published()
    publish(manifest | {"tracking_uri": tracking_uri or manifest["tracking_uri"]}, Records())


def publish(manifest: Manifest, records: Records) -> None:
    uri = resolve_uri(manifest["tracking_uri"])
    try:
        added = while_it_answers(uri, lambda: _publish(manifest, records, uri))
    except Exception as error:  # Each of MLflow's back ends raises its own kinds.
        raise UserError(
            DISK_FULL
            if is_disk_full(error)
            else without_password(f"Could not publish to MLflow at {uri}: {error}")
            + f"\nThe results are safe in {STORE}. Check tracking_uri or MLFLOW_TRACKING_URI, then "
            "use `biaslab publish`, or run again: only publishing is repeated."
        ) from None
    print(f"Added {added} runs to MLflow at {without_password(uri)}.")


def _publish(manifest: Manifest, records: Records, uri: str) -> int:
    """Returns the number of runs added."""
    os.environ.update(mlflow_environment())
    from biaslab.tracking.experiments import open_client, open_experiment
    from biaslab.tracking.publisher import Publisher
    from biaslab.tracking.sqlite_writer import writer_for

    # An audit publishes only itself, and the studies' runs are still there.
    is_partial = all(study.get("standalone") for study in manifest["studies"].values())
    links = published.published_links(uri) if is_partial else {}
    added, witness = 0, None
    with locked(published.WRITER_LOCK):
        published.mark_unpublished()
        client = open_client(uri)
        live.update_runs(client, uri)
        for name, study in manifest["studies"].items():
            describe = AuditEntries if study.get("standalone") else StudyEntries
            if entries := list(describe(name, study, manifest["page"], records)):
                experiment = open_experiment(client, uri, name, study)
                writer = writer_for(client, uri, experiment)
                publisher = Publisher(writer, published.take_memory(uri, name))
                added += publisher.publish(entries)
                published.keep_memory(uri, name, publisher.memory)
                links[name], witness = runs_link(experiment), publisher.memory["witness"] or witness
        published.mark_published(manifest, records, links, witness)
    return added


def main() -> None:
    manifest, records = read_order(MANIFEST), Records()
    if published.is_published(manifest, records):
        print("MLflow is up to date.")
    else:
        publish(manifest, records)


if __name__ == "__main__":
    collect_rarely()
    with plain_errors():
        main()
