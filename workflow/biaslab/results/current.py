"""Which stored runs stand behind a results folder's exports."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from biaslab._errors import UserError
from biaslab.pipeline.files import checksum, read_json
from biaslab.pipeline.plan.spec import SHARED
from biaslab.pipeline.store.records import FORMAT, Record
from biaslab.pipeline.task import Input


class Store:
    """It reads the folder wherever that is, and writes nothing."""

    def __init__(self, results: Path) -> None:
        self.results, self._store = results, results / "store"
        if not self._store.is_dir():
            raise UserError(f"{results} has no store. Name the results folder of a finished run.")
        self._ledger = read_json(results / ".pipeline" / "exported.json") or {"files": {}}
        self.stored = cache(self._read)

    def outputs(self) -> Iterator[tuple[str, Input]]:
        """Each study's figures, tables and metrics that count, the most telling first.

        A study's metrics.csv has all its runs, unless a later config built only a part of it.
        """
        stored = {path.name for path in self._store.glob("[!.]*") if path.is_dir()}
        for study in sorted(stored - {SHARED, "audit"}):
            found = self.exported(study)
            latest = [name for name, (_, is_latest) in found.items() if is_latest]
            names = ["metrics"] if "metrics" in latest else latest
            names += ["metrics"] if "metrics" in found else found
            yield from ((study, found[name][0]) for name in dict.fromkeys(names))

    def exported(self, study: str, stage: str = "") -> dict[str, tuple[Input, bool]]:
        """By name: the run whose files are exported, and whether the last config wrote them."""
        noted = {each["run"]: each["config"] for each in self._ledger["files"].values()}
        files = {path.name: path for path in (self.results / study).rglob("*.*")}

        def rank(run: Input) -> tuple[bool, bool, float]:
            own = run.record["files"].items()
            is_shown = any(n in files and checksum(files[n]) == f["sha256"] for n, f in own)
            return (
                run.record["spec"]["folder"] in noted,
                is_shown,
                run.record["timings"]["finished"],
            )

        by_name: dict[str, list[Input]] = {}
        for each in (stage,) if stage else ("report", "figure"):
            for path in sorted((self._store / study / each).glob("[!.]*/record.json")):
                run = self.stored(path.parent.relative_to(self._store).as_posix())
                by_name.setdefault(run.record["spec"]["name"], []).append(run)
        best = {
            name: runs[0] if len(runs) == 1 else max(runs, key=rank)
            for name, runs in by_name.items()
        }
        config = self._ledger.get("config", "")
        return {
            name: (run, noted.get(run.record["spec"]["folder"]) == config)
            for name, run in best.items()
            if name != "search"
        }

    def inputs(self, run: Input) -> dict[str, Input]:
        return {role: self.stored(folder) for role, folder in run.record["spec"]["inputs"].items()}

    def _read(self, folder: str) -> Input:
        record: Record | None = read_json(self._store / folder / "record.json")
        if record is None:
            raise UserError(
                f"{self._store / folder} is gone. Run the workflow again to restore it."
            )
        if record["format"] > FORMAT:
            raise UserError(f"{self._store / folder} is from a later biaslab. Upgrade to read it.")
        return Input(self._store / folder, record)
