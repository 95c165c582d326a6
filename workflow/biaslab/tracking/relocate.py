"""Follow a moved folder. MLflow stores absolute paths, and lists nothing where they are wrong."""

import sqlite3
from contextlib import closing

from biaslab.tracking.location import artifact_root, sqlite_file

ROOT_TAG = "biaslab.artifact_root"

_PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}


def follow_move(uri: str) -> None:
    """Point the experiments that biaslab made in a SQLite store at the artifacts beside it."""
    database, root = sqlite_file(uri), artifact_root(uri)
    if database is None or root is None or not database.is_file():
        return
    new = root.as_uri()
    with closing(sqlite3.connect(database, timeout=20)) as connection, connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        if "experiment_tags" not in tables:
            return
        moved = connection.execute(
            "SELECT experiment_id, value FROM experiment_tags WHERE key = ? AND value != ?",
            (ROOT_TAG, new),
        ).fetchall()
        for experiment, old in moved:
            for table, column in _PATH_COLUMNS.items():
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE experiment_id = :id AND substr({column}, 1, length(:old)) = :old",
                    {"new": new, "old": old, "id": experiment},
                )
            connection.execute(
                "UPDATE experiment_tags SET value = ? WHERE key = ? AND experiment_id = ?",
                (new, ROOT_TAG, experiment),
            )
