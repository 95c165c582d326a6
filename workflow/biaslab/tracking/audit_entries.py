"""The MLflow runs of an audit: one with its report and model, and under it one for each method.

Keys are biaslab's own, and a user's names appear only as values. No table of rows is copied.
"""

from collections.abc import Iterator

from biaslab.pipeline.files import digest, read_json
from biaslab.pipeline.paths import STORE
from biaslab.tracking.entries import Entry, StudyEntries, provenance_tags


class AuditEntries(StudyEntries):
    def __iter__(self) -> Iterator[Entry]:
        yield from self._failures()
        last = self._study["runs"][-1]["folder"]
        if (report := self._records.current(last)) is None:
            return
        summary = read_json(STORE / last / "summary.json")
        records = [self._records.current(run["folder"]) for run in self._study["runs"]]
        stored = {
            f"store.{run['stage']}": run["folder"]
            for run in self._study["runs"]
            if run["folder"].startswith("audit/")
        }
        lines = [summary["headline"], *summary["findings"]]
        parent = Entry(
            report["digest"],
            f"audit (config {report['spec']['key'][:6]})",
            "audit",
            # Indented, so that Markdown shows the names in it as they are.
            description="Artifacts holds the report and the model.\n\n"
            + "\n".join(f"    {' '.join(line.split())}" for line in lines),
            params={**report["spec"]["params"]["settings"], "chosen": summary["chosen"]},
            metrics={**summary["methods"][summary["chosen"]], "rows": summary["rows"]},
            artifacts={file: STORE / last / file for file in report["files"]},
            tags=provenance_tags(report) | stored,
            timings=[record["timings"] for record in records if record],
            copies_all=True,
        )
        yield parent
        for method, metrics in summary["methods"].items():
            yield Entry(
                digest([parent.identity, method]),
                method,
                "trial",
                parent=parent.identity,
                params={"method": method},
                metrics=metrics,
                tags={**parent.tags, "chosen": str(method == summary["chosen"]).lower()},
                timings=parent.timings,
            )
