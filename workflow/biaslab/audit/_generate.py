"""Store the user's rows, with the test rows' labels in a file apart."""

from biaslab.audit._rows import open_rows, read_rows
from biaslab.audit._stored import ABOUT, SCHEMA, TABLE, TEST_LABELS, WITHHELD
from biaslab.data._column_names import plain_name
from biaslab.pipeline.task import Task


def store_rows(task: Task) -> None:
    rows = read_rows(open_rows(task.params), task.params)
    about, test = rows.about.copy(), rows.about["test"]
    about.loc[test, WITHHELD].to_parquet(task.folder / TEST_LABELS, index=False)
    about.loc[test, WITHHELD] = -1
    about.to_parquet(task.folder / ABOUT, index=False)
    # Trees break ties by position, and the order of a file's columns should not matter.
    table = rows.table[sorted(rows.table.columns, key=plain_name)]
    table.to_parquet(task.folder / TABLE, index=False)
    (task.folder / SCHEMA).write_text(rows.schema.to_json(), encoding="utf-8")
    task.notes.update(rows.facts)
