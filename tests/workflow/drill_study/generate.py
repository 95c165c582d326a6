import json
from pathlib import Path


def generate(task):
    offset = Path(task.params["offset"])
    start = int(offset.read_text()) if offset.exists() else 0
    (task.folder / "x.json").write_text(json.dumps([*range(start, start + task.params["size"])]))
    task.notes["description"] = "Whole numbers."
