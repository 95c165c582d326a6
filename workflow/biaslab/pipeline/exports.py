"""Exports are copies of stored files under readable names, checked against the plan at load."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from biaslab.pipeline.files import checksum, read_json, write_json
from biaslab.pipeline.paths import RESULTS, STATE, STORE
from biaslab.pipeline.spec import Run
from biaslab.pipeline.store import Records

_LEDGER = STATE / "exports.json"


@dataclass(frozen=True)
class Export:
    run: Run
    file: str
    path: str

    @property
    def source(self) -> str:
        return (STORE / self.run.folder / self.file).as_posix()

    def is_current(self, records: Records) -> bool:
        record, copy = records.current(self.run.folder), Path(self.path)
        stored = record["files"].get(self.file) if record else None
        return stored is not None and copy.is_file() and checksum(copy) == stored["sha256"]


def planned_exports(runs: Iterable[Run]) -> dict[str, Export]:
    exports = [
        Export(run, file, (RESULTS / place).as_posix())
        for run in runs
        for file, place in run.exports.items()
    ]
    return {export.path: export for export in exports}


def remove_outdated(planned: Mapping[str, Export], outdated: Collection[str]) -> None:
    """Delete copies that do not match the config. Files that users put beside them stay."""
    no_longer_planned = set(read_json(_LEDGER) or []) - set(planned)
    for path in no_longer_planned | set(outdated):
        Path(path).unlink(missing_ok=True)
    write_json(_LEDGER, sorted(planned))
