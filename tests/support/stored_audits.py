"""An audit's stored files and manifest, made without running one, for tests of publishing."""

import json
from pathlib import Path

from biaslab.pipeline.files import write_json
from biaslab.pipeline.plan.spec import Plan, Run
from biaslab.pipeline.store import records as store
from biaslab.tracking.manifest import MANIFEST, make_manifest


def store_audit(name, value="north", *, tracking_uri=None, denied=0, publish=False):
    """In the working folder. Each file quotes `value`, as does the log of an earlier failure."""
    settings = {"label": "y"} | ({"publish": True} if publish else {})
    entry = "biaslab._errors:plain_errors"
    run = Run(
        study="audit",
        stage="report",
        name=name,
        job=name,
        entry=entry,
        params={"settings": settings},
    )
    summary = {"headline": f"It fails {value}.", "findings": [value], "chosen": "erm", "rows": 40}
    summary["methods"] = {"erm": {"accuracy": 0.75}}
    files = {"summary.json": json.dumps(summary), "report.html": value, "model/model.json": value}
    _commit(run.folder, files, denied, spec=run.spec)
    job = {"study": "audit", "stage": "generate", "name": name, "runs": []}
    _commit(f"audit_{name}/failed/generate-1", {"job.log": f"Bad: {value}"}, denied, job=job)
    plans = {f"audit_{name}": Plan("An audit", {}, [run], standalone=True)}
    write_json(MANIFEST, make_manifest(plans, run, {"tracking_uri": tracking_uri}))


def _commit(folder, files, denied, **rest):
    draft = store.new_draft(folder)
    for name, text in files.items():
        (draft / name).parent.mkdir(exist_ok=True)
        (draft / name).write_text(text)
    rest |= {"input_digests": {}, "versions": {}, "git_commit": None}
    store.commit(draft, folder, {}, {}, denied, timings={"started": 1.0, "finished": 2.0}, **rest)


def files_holding(text, *folders):
    files = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]
