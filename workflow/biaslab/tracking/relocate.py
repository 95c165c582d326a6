"""Follow a moved folder. MLflow stores absolute paths, and lists nothing where they are wrong.

This is SQL because the client cannot change the artifact path of an experiment or of a run.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit

from biaslab.tracking.location import artifact_root, sqlite_file
from biaslab.tracking.sqlite_store import BUSY_SECONDS
from biaslab.tracking.tags import IDENTITY, ROOT

# Each table's column of paths, and the rows whose files biaslab can put back. Any other row is
# the user's, and follows only if its files have come along.
_PATHS = {
    "experiments": ("artifact_location", "1"),
    "runs": ("artifact_uri", f"run_uuid IN (SELECT run_uuid FROM tags WHERE key = '{IDENTITY}')"),
    "logged_models": ("artifact_location", "0"),
}


def follow_move(uri: str) -> None:
    """Point the experiments that biaslab made in a SQLite store at the artifacts beside it."""
    database, root = sqlite_file(uri), artifact_root(uri)
    if database is None or root is None:
        return
    new = root.as_uri()
    with closing(sqlite3.connect(database, BUSY_SECONDS)) as connection, connection:
        connection.create_function("is_there", 1, _is_there)
        moved = connection.execute(
            "SELECT experiment_id, value FROM experiment_tags WHERE key = ? AND value != ?",
            (ROOT, new),
        ).fetchall()
        for experiment, old in moved:
            for table, (column, is_ours) in _PATHS.items():
                after = f":new || substr({column}, length(:old) + 1)"
                connection.execute(
                    f"UPDATE {table} SET {column} = {after} WHERE experiment_id = :id "
                    f"AND substr({column}, 1, length(:old)) = :old "
                    f"AND ({is_ours} OR is_there({after}))",
                    {"new": f"{new}/", "old": f"{old}/", "id": experiment},
                )
            connection.execute(
                "UPDATE experiment_tags SET value = ? WHERE key = ? AND experiment_id = ?",
                (new, ROOT, experiment),
            )


def _is_there(uri: str) -> bool:
    return Path(unquote(urlsplit(uri).path)).exists()
