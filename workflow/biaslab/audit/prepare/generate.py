"""Store the user's rows, with the test rows' labels in a file apart."""

import json

from biaslab.audit.prepare.rows import open_rows, read_rows
from biaslab.audit.prepare.stored import ABOUT, SCHEMA, TABLE, TEST_LABELS, WITHHELD, load_survey
from biaslab.pipeline.task import Task
from biaslab.tables.names import plain_name


def store_rows(task: Task) -> None:
    images = load_survey(task) if "data" in task.inputs else None
    rows = read_rows(open_rows(task.params), task.params, images=images)
    about, test = rows.about.copy(), rows.about["test"]
    about.loc[test, WITHHELD].to_parquet(task.folder / TEST_LABELS, index=False)
    about.loc[test, WITHHELD] = -1
    about.to_parquet(task.folder / ABOUT, index=False)
    # Trees break ties by position, and the order of a file's columns should not matter.
    table = rows.table[sorted(rows.table.columns, key=plain_name)]
    table.to_parquet(task.folder / TABLE, index=False)
    (task.folder / SCHEMA).write_text(json.dumps(rows.schema.to_json()), encoding="utf-8")
    task.notes.update(rows.facts)
