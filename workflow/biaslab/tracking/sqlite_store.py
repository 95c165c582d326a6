"""Create a SQLite store whole, and keep MLflow from rewriting a database that is the user's.

This only reads tables, and not through the client, because opening a client is what alters them.
"""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from biaslab._errors import UserError
from biaslab.tracking.access import connect
from biaslab.tracking.tags import IDENTITY, LOCATION, ROOT

BUSY_SECONDS = 20

_VERSION = "SELECT version_num FROM alembic_version"
_OTHERS_WORK = f"""
    SELECT 1 FROM runs WHERE run_uuid NOT IN (SELECT run_uuid FROM tags WHERE key = '{IDENTITY}')
    UNION ALL SELECT 1 FROM experiments WHERE experiment_id != 0
    AND experiment_id NOT IN
        (SELECT experiment_id FROM experiment_tags WHERE key IN ('{ROOT}', '{LOCATION}'))
    UNION ALL SELECT 1 FROM registered_models
"""
_PUBLISHED_RUNS = "SELECT 1 FROM tags WHERE key = 'kind' AND value != 'live'"


def create_if_empty(database: Path) -> None:
    """In one transaction, because MLflow cannot open a store whose making was cut off."""
    if database.is_file():
        with closing(sqlite3.connect(database, BUSY_SECONDS)) as existing:
            if _tables(existing):
                return
    database.parent.mkdir(parents=True, exist_ok=True)
    with _new_store() as new, closing(sqlite3.connect(database, BUSY_SECONDS)) as target:
        if not _tables(target):
            new.backup(target)


def refuse_to_alter(database: Path) -> None:
    """MLflow adds its tables to any database, and migrates an older store, without asking."""
    with closing(sqlite3.connect(database, BUSY_SECONDS)) as store:
        if not {"alembic_version", "experiment_tags", "registered_models"} <= _tables(store):
            raise UserError(f"{database} is not an MLflow store. Move it, or set tracking_uri.")
        if not store.execute(_OTHERS_WORK).fetchone():
            return
        version = store.execute(_VERSION).fetchall()
    with _new_store() as new:
        if version != new.execute(_VERSION).fetchall():
            raise UserError(
                f"{database} holds your own work, from another version of MLflow. Set tracking_uri "
                f"to another store, or back it up and run `mlflow db upgrade sqlite:///{database}`."
            )


def _tables(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}


@contextmanager
def first_filling(database: Path | None) -> Iterator[None]:
    """Wait for the disk once, at the end, while a store holds nothing that a power cut could cost.

    The client commits eight times a run, which on a busy disk takes longer than all else.
    """
    if database is None or _has_work(database):
        yield
        return
    with _on_connecting("PRAGMA synchronous = OFF"):
        yield
    with database.open("rb") as file:
        os.fsync(file.fileno())


def _has_work(database: Path) -> bool:
    if not database.is_file():
        return False
    try:
        with closing(sqlite3.connect(database, BUSY_SECONDS)) as store:
            return bool(store.execute(f"{_OTHERS_WORK} UNION ALL {_PUBLISHED_RUNS}").fetchone())
    except sqlite3.Error:
        return True


@contextmanager
def _new_store() -> Iterator[sqlite3.Connection]:
    """A draft, which need not wait for the disk after each of its hundreds of statements."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with _on_connecting("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY"):
            connect(f"sqlite:///{folder}/draft.db").search_experiments(max_results=1)
        with closing(sqlite3.connect(f"{folder}/draft.db")) as draft:
            yield draft


@contextmanager
def _on_connecting(pragmas: str) -> Iterator[None]:
    from sqlalchemy import Engine, event

    def apply(connection: Any, record: Any) -> None:
        connection.executescript(pragmas)

    event.listen(Engine, "connect", apply)
    try:
        yield
    finally:
        event.remove(Engine, "connect", apply)
