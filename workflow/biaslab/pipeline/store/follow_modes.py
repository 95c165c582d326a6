"""When an outside file has become less readable, make all that came from it follow."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from biaslab.pipeline.paths import STORE
from biaslab.pipeline.plan import jobs
from biaslab.pipeline.plan.spec import Run
from biaslab.pipeline.runner import failures
from biaslab.pipeline.store.copies import copies_of
from biaslab.pipeline.store.modes import (
    Originals,
    denied_by,
    outside_paths,
    restrict,
    watched_paths,
)
from biaslab.pipeline.store.records import checkpoints_folder, read_unchecked, stored_specs


def follow_modes(planned: Mapping[str, Run], *, everywhere: bool = False) -> int:
    """Returns all that the planned runs deny. Other runs are read only once one of these lags."""
    specs = {folder: run.spec for folder, run in planned.items()}
    denied = _denied(specs)
    if any(mask & ~(0 if everywhere else denied_by(STORE / f)) for f, mask in denied.items()):
        _restrict_all(_denied(stored_specs() | specs), planned)
    combined = 0
    for mask in denied.values():
        combined |= mask
    return combined


def _denied(specs: Mapping[str, Mapping[str, Any]]) -> dict[str, int]:
    """By folder, for the runs that deny anything."""
    originals = Originals()
    found: dict[str, int] = {}

    def visit(folder: str) -> int:
        if folder not in found:
            found[folder] = denied_by(f"{STORE}/{folder}")
            spec = specs.get(folder, {})
            if paths := list(outside_paths(spec)):
                # A watched file whose own mode changes has its run computed again.
                paths += set(map(os.path.dirname, watched_paths(STORE / folder)))
                found[folder] |= originals.denied(paths)
            for source in spec.get("inputs", {}).values():
                found[folder] |= visit(source)
        return found[folder]

    return {folder: mask for folder in specs if (mask := visit(folder))}


def _restrict_all(denied: Mapping[str, int], planned: Mapping[str, Run]) -> None:
    for folder, mask in denied.items():
        if run := planned.get(folder):
            restrict(Path(jobs.log(run.study, run.stage, run.job)), mask)
        if mask & ~denied_by(STORE / folder):
            for path in [*copies_of(STORE / folder), checkpoints_folder(folder), STORE / folder]:
                restrict(path, mask)
    for failure in failures.stored():
        record = read_unchecked(failure)
        for folder in record["job"]["runs"] if record else ():
            restrict(STORE / failure, denied.get(folder, 0))
