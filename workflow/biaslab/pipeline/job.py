"""Run one job: `python -m biaslab.pipeline.job ORDER.json`.

It computes the runs that are missing or forced, and imports neither MLflow nor Snakemake.
"""

import pkgutil
import shutil
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from biaslab._errors import UserError, plain_errors
from biaslab.pipeline import failures, provenance, store
from biaslab.pipeline.code import code_digests
from biaslab.pipeline.files import read_json
from biaslab.pipeline.garbage import collect_rarely
from biaslab.pipeline.outside import content_digest
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.resume import checkpoints_of
from biaslab.pipeline.task import Input, Task

Spec = dict[str, Any]


def run_job(order: dict[str, Any]) -> None:
    records = store.Records()
    forced = set(order["forced"])
    again = forced | set(order["outdated"])
    for batch in _batches(order["runs"]):
        due = [s for s in batch if s["folder"] in again or not records.current(s["folder"])]
        if due:
            print(f"{due[0]['stage']}: {', '.join(spec['name'] for spec in due)}", flush=True)
            with failures.attempt(order["job"], [spec["folder"] for spec in due]):
                _compute(due, records, forced)


def _batches(specs: list[Spec]) -> list[list[Spec]]:
    batches: dict[str, list[Spec]] = {}
    for spec in specs:
        batches.setdefault(spec["family"] if spec["batched"] else spec["folder"], []).append(spec)
    return list(batches.values())


def _compute(specs: list[Spec], records: store.Records, forced: Collection[str]) -> None:
    entry = _import_as_planned(specs[0])
    device = _resolve_device(specs[0]["device"])
    tasks = []
    try:
        for spec in specs:
            _refuse_edited_files(spec)
            tasks.append(_task(spec, device, records))
            if spec["folder"] in forced:
                shutil.rmtree(checkpoints_of(tasks[-1].folder), ignore_errors=True)
        started = time.time()
        entry(tasks if specs[0]["batched"] else tasks[0])
        timings = {"started": started, "finished": time.time(), "runs_in_batch": len(specs)}
        for spec, task in zip(specs, tasks, strict=True):
            store.commit(
                task.folder,
                spec["folder"],
                task.metrics,
                task.notes,
                spec=spec,
                input_digests={role: i.record["digest"] for role, i in task.inputs.items()},
                timings=timings,
                device=device,
                versions=provenance.versions(),
                git_commit=provenance.git_commit(),
            )
            records.forget(spec["folder"])
            shutil.rmtree(checkpoints_of(task.folder), ignore_errors=True)
    finally:
        for task in tasks:
            shutil.rmtree(task.folder, ignore_errors=True)


def _import_as_planned(spec: Spec) -> Any:
    """Refuse source that changed after planning: its result would be stored under a wrong key."""
    functions = [spec["entry"], *spec["calls"].values()]
    entry, *_ = [pkgutil.resolve_name(function) for function in functions]
    now = code_digests(functions)
    if edited := [module for module, planned in spec["code"].items() if now.get(module) != planned]:
        raise UserError(f"{', '.join(edited)} changed after this run began. Run it again.")
    return entry


def _refuse_edited_files(spec: Spec) -> None:
    """The same for an outside file, where the run has its place under the same role."""
    for role in spec["files"].keys() & spec["places"].keys():
        if content_digest(Path(spec["places"][role])) != spec["files"][role]:
            raise UserError(f"{spec['places'][role]} changed after this run began. Run it again.")


def _resolve_device(configured: str | None) -> str:
    if configured in (None, "cpu"):
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if configured == "cuda":
        raise UserError("device is cuda, but torch finds no GPU here. Set device to auto or cpu.")
    return "cpu"


def _task(spec: Spec, device: str, records: store.Records) -> Task:
    inputs = {}
    for role, folder in spec["inputs"].items():
        record = records.current(folder)
        if record is None:
            raise UserError(f"The input {STORE / folder} is gone or incomplete. Run again.")
        inputs[role] = Input(STORE / folder, record)
    seed = (spec["trial"] or {}).get("seed") or 0
    params = spec["params"] | spec["places"]
    return Task(store.new_draft(spec["folder"]), params, inputs, spec["calls"], seed, device)


def main(order_file: Path) -> None:
    order = read_json(order_file)
    if order is None:
        sys.exit(
            f"{order_file} is missing. Snakemake writes it on start, so run without --no-hooks."
        )
    with plain_errors():
        run_job(order)


if __name__ == "__main__":
    collect_rarely()
    main(Path(sys.argv[1]))
