"""Run one job: `python -m biaslab.pipeline.runner.job ORDER.json`.

It computes the runs that are missing or forced, and imports neither MLflow nor Snakemake.
"""

import faulthandler
import sys
from pathlib import Path
from typing import Any

from biaslab._errors import UserError, plain_errors
from biaslab._progress import Sink, listening
from biaslab.pipeline.disk import plain_disk_errors
from biaslab.pipeline.files import write_json
from biaslab.pipeline.garbage import collect_rarely, reuse_freed_memory
from biaslab.pipeline.lock import is_held, locked
from biaslab.pipeline.plan.jobs import output
from biaslab.pipeline.runner import attempts, failures
from biaslab.pipeline.runner.compute import Spec, compute
from biaslab.pipeline.snakemake.orders import read_order
from biaslab.pipeline.store import records as store


def run_job(order: dict[str, Any]) -> None:
    if order.get("given_up"):
        raise UserError(order["given_up"])
    attempt = attempts.new_attempt(order["job"])
    if is_held(attempt.lock):
        print("Waiting for this job's twin, which an earlier run left working.", flush=True)
    with locked(attempt.lock):
        for earlier in attempts.marked(attempt.job):
            failures.keep(earlier)
        with attempts.recorded(attempt):
            _compute_what_is_due(order, attempt)
            write_json(Path(output(attempt.study, attempt.stage, attempt.name)), order["listing"])


def _compute_what_is_due(order: dict[str, Any], attempt: attempts.Attempt) -> None:
    """An algorithm's error costs only its own runs and what needs them. It is raised at the end."""
    records = store.Records(restamp=True)
    lost: set[str] = set()
    failed: dict[str, tuple[Exception, list[str]]] = {}
    for batch in _batches(order["runs"]):
        algorithm = (batch[0]["trial"] or {}).get("method")
        inputs = {folder for spec in batch for folder in spec["inputs"].values()}
        if algorithm in failed or inputs & lost:
            lost |= {spec["folder"] for spec in batch}
            continue
        # Checking a run reads its inputs, and would remember one that has not arrived as gone.
        for folder in inputs:
            store.wait_for(folder)
        try:
            _compute_batch(batch, records, order, attempt)
        except Exception as error:
            if not algorithm or attempts.cause_of(error) != "error":
                raise
            print(f"{algorithm} failed: {error}", flush=True)
            failed[algorithm] = error, attempt.runs
            lost |= {*attempt.runs}
    if failed:
        attempt.runs = [folder for _, folders in failed.values() for folder in folders]
        raise next(iter(failed.values()))[0]


def _compute_batch(
    batch: list[Spec], records: store.Records, order: dict[str, Any], attempt: attempts.Attempt
) -> None:
    forced = set(order["forced"])
    again = forced | set(order["outdated"])
    if due := [s for s in batch if s["folder"] in again or not records.current(s["folder"])]:
        print(f"{due[0]['stage']}: {', '.join(spec['name'] for spec in due)}", flush=True)
        attempt.begin([spec["folder"] for spec in due])
        with listening(_journal_of(attempt, due)):
            sharing, is_retry = order.get("sharing", "shared"), order.get("is_retry", False)
            compute(due, records, forced, sharing, Path(attempt.log), is_retry)


def _batches(specs: list[Spec]) -> list[list[Spec]]:
    batches: dict[str, list[Spec]] = {}
    for spec in specs:
        batches.setdefault(spec["batch"] if spec["batched"] else spec["folder"], []).append(spec)
    return list(batches.values())


def _journal_of(attempt: attempts.Attempt, specs: list[Spec]) -> Sink:
    run = specs[0]["name"].partition(" seed=")[0] if len(specs) > 1 else specs[0]["name"]
    latest: dict[str, tuple[int, int]] = {}

    def note(curve: str, step: int, value: float) -> None:
        # A curve that starts again, as for the next value of a grid, is drawn as a new one.
        last_step, lap = latest.get(curve, (-1, 1))
        latest[curve] = step, (lap := lap + (step <= last_step))
        name = f"{run}/{curve}" + (f" pass {lap}" if lap > 1 else "")
        attempt.note(curve=name, step=step, value=value)

    return note


if __name__ == "__main__":
    collect_rarely()
    reuse_freed_memory()
    faulthandler.enable()  # Its words in the log tell a crash from a kill.
    with plain_errors(), plain_disk_errors():
        run_job(read_order(Path(sys.argv[1])))
