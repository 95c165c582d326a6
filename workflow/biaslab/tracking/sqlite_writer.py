"""Write runs straight into a SQLite store's tables, many to a transaction.

The client takes eight transactions and a twentieth of a second for each run. This is used only
where the tables have exactly the columns below, and a test holds its rows to the client's.
"""

import math
import sqlite3
import sys
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, Metric, Param

from biaslab.tracking.location import sqlite_file
from biaslab.tracking.sqlite_store import BUSY_SECONDS
from biaslab.tracking.writers import Writer, local_folder

_COLUMNS = {
    "runs": "run_uuid name source_type source_name entry_point_name user_id status start_time "
    "end_time source_version lifecycle_stage artifact_uri experiment_id deleted_time",
    "tags": "key value run_uuid",
    "params": "key value run_uuid",
    "metrics": "key value timestamp step is_nan run_uuid",
    "latest_metrics": "key value timestamp step is_nan run_uuid",
    "datasets": "dataset_uuid experiment_id name digest dataset_source_type dataset_source "
    "dataset_schema dataset_profile",
    "inputs": "input_uuid source_type source_id destination_type destination_id step",
}
_LINK_DATASET = f"""
    INSERT OR IGNORE INTO inputs ({_COLUMNS["inputs"].replace(" ", ", ")})
    SELECT ?, 'DATASET', dataset_uuid, 'RUN', ?, 0 FROM datasets
    WHERE experiment_id = ? AND name = ? AND digest = ?
"""
_NAME_TAG = "mlflow.runName"


def writer_for(client: MlflowClient, uri: str, experiment: str) -> Writer:
    database = sqlite_file(uri)
    root = client.get_experiment(experiment).artifact_location
    if database is None or local_folder(root) is None or not _has_known_tables(database):
        return Writer(client, experiment)
    return SqliteWriter(client, experiment, database, root)


class SqliteWriter(Writer):
    def __init__(self, client: MlflowClient, experiment: str, database: Path, root: str) -> None:
        super().__init__(client, experiment)
        self._database, self._root = database, root.rstrip("/")
        self._rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)

    def create(self, name: str, start: int, tags: Mapping[str, str]) -> tuple[str, Path | None]:
        run_id = uuid.uuid4().hex
        artifacts = f"{self._root}/{run_id}/artifacts"
        origin, state = ("UNKNOWN", "", "", "unknown"), ("RUNNING", start, None, "", "active")
        self._insert("runs", (run_id, name, *origin, *state, artifacts, self.experiment, None))
        self.set_tags(run_id, {**tags, _NAME_TAG: name})
        return run_id, local_folder(artifacts)

    def set_tags(self, run_id: str, tags: Mapping[str, str]) -> None:
        self._insert("tags", *((key, value, run_id) for key, value in tags.items()), replace=True)
        if _NAME_TAG in tags:
            rename = "UPDATE runs SET name = ? WHERE run_uuid = ?"
            self._rows[rename].append((tags[_NAME_TAG], run_id))

    def log(self, run_id: str, metrics: Sequence[Metric], params: Sequence[Param]) -> None:
        """All of a run's metrics come in one call."""
        self._insert("params", *((param.key, param.value, run_id) for param in params))
        rows = [
            (m.key, _storable(m.value), m.timestamp, m.step, math.isnan(m.value), run_id)
            for m in metrics
        ]
        self._insert("metrics", *rows)
        latest = {row[0]: row for row in sorted(rows, key=lambda row: (row[3], row[2], row[1]))}
        self._insert("latest_metrics", *latest.values(), replace=True)

    def log_datasets(self, run_id: str, datasets: Sequence[Dataset]) -> None:
        for each in datasets:
            identity = (self.experiment, each.name, each.digest)
            source = (each.source_type, each.source, None, None)
            self._insert("datasets", (uuid.uuid4().hex, *identity, *source))
            self._rows[_LINK_DATASET].append((uuid.uuid4().hex, run_id, *identity))

    def terminate(self, run_id: str, status: str, end: int) -> None:
        update = "UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ?"
        self._rows[update].append((status, end, run_id))

    def flush(self) -> None:
        """Statements run in the order of their first use, which puts runs before their rows."""
        with closing(sqlite3.connect(self._database, BUSY_SECONDS)) as connection, connection:
            for statement, rows in self._rows.items():
                connection.executemany(statement, rows)
        self._rows.clear()

    def _insert(self, table: str, *rows: tuple[Any, ...], replace: bool = False) -> None:
        columns = _COLUMNS[table].split()
        statement = (
            f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO {table} ({', '.join(columns)}) "
            f"VALUES ({', '.join('?' * len(columns))})"
        )
        self._rows[statement] += rows


def _has_known_tables(database: Path) -> bool:
    with closing(sqlite3.connect(database, BUSY_SECONDS)) as connection:
        return all(
            {row[1] for row in connection.execute(f"PRAGMA table_info({table})")}
            == set(columns.split())
            for table, columns in _COLUMNS.items()
        )


def _storable(value: float) -> float:
    """As MLflow stores NaN and the infinities."""
    return 0.0 if math.isnan(value) else max(-sys.float_info.max, min(value, sys.float_info.max))
