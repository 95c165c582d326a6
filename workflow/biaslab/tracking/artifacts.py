"""Put one entry's files into its MLflow run."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow.csv
from mlflow import MlflowClient

from biaslab._spreadsheets import as_cell
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.store.copies import copy_out, note_copy
from biaslab.pipeline.store.hard_links import link_out, read_only_holds_in
from biaslab.pipeline.store.records import read_record
from biaslab.tracking.contents import small_table
from biaslab.tracking.entries import Entry

_LARGEST_COPY = 40_000_000  # bytes


def upload(client: MlflowClient, entry: Entry, run_id: str) -> None:
    if entry.artifacts:
        with tempfile.TemporaryDirectory() as staging:
            _place(entry, Path(staging), lambda source, to: to.symlink_to(source.absolute()))
            client.log_artifacts(run_id, staging)


def place_in(folder: Path, entry: Entry) -> None:
    """For a run whose artifacts are on this machine. The client could only copy them."""
    folder.mkdir(parents=True, exist_ok=True)
    linked, may_link = set(), read_only_holds_in(folder)

    def put(source: Path, target: Path) -> None:
        if may_link and link_out(source, target):
            run, name = _in_store(source)
            linked.add(run)
            if entry.copies_all:
                note_copy(STORE / run, name, target)
        elif entry.copies_all:
            # Slower, but it turns private with the stored file even after its run is retired.
            run, name = _in_store(source)
            copy_out(STORE / run, name, target)
        else:
            with source.open("rb") as original, _as_private_as(source, target) as copy:
                shutil.copyfileobj(original, copy)

    _place(entry, folder, put)
    for run in linked:
        # A link changes a file's stamp, and every later reader would hash the file.
        read_record(run, restamp=True)


def has_all(folder: Path, entry: Entry) -> bool:
    names = [*(_names(entry, place) for place in entry.artifacts), list(entry.texts)]
    return folder.is_dir() and all((folder / name).exists() for each in names for name in each)


def _names(entry: Entry, place: str) -> list[str]:
    """What stands for a stored file: a note of where it is, itself, or itself and a CSV."""
    if entry.artifacts[place].stat().st_size > _LARGEST_COPY and not entry.copies_all:
        return [f"{place}.where.txt"]
    if place.rpartition("/")[2] == "scores.parquet":  # The UI can show CSV, but not Parquet.
        return [place, f"{place.removesuffix('parquet')}csv"]
    return [place]


def _place(entry: Entry, folder: Path, put: Callable[[Path, Path], object]) -> None:
    for below in {"", *(place.rpartition("/")[0] for place in [*entry.artifacts, *entry.texts])}:
        (folder / below).mkdir(parents=True, exist_ok=True)
    for place, text in entry.texts.items():
        (folder / place).write_text(text, encoding="utf-8")
    for place, path in entry.artifacts.items():
        for name in _names(entry, place):
            if name == place:
                put(path, folder / name)
                continue
            with _as_private_as(path, folder / name) as file:
                if name.endswith(".csv"):
                    _write_csv(small_table(path), file)
                else:
                    file.write(f"Too large to copy. It is at {path.as_posix()}\n".encode())


def _write_csv(table: pyarrow.Table, file: BinaryIO) -> None:
    """Through Arrow, which on tables this small is ten times as fast as pandas."""
    for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if pyarrow.types.is_string(column.type) or pyarrow.types.is_large_string(column.type):
            table = table.set_column(place, name, [[*map(as_cell, column.to_pylist())]])
    pyarrow.csv.write_csv(table, file)


def _in_store(path: Path) -> tuple[str, str]:
    """Its run's folder, and its name there."""
    parts = path.relative_to(STORE).parts
    return "/".join(parts[:3]), "/".join(parts[3:])


@contextmanager
def _as_private_as(source: Path, target: Path) -> Iterator[BinaryIO]:
    """A file that nobody can ever read who cannot read `source`. It appears only once whole."""
    original = source.stat()
    mode = original.st_mode & 0o666 | 0o600
    if not mode & stat.S_IROTH and target.parent.stat().st_gid != original.st_gid:
        mode = 0o600  # The group's permission would go to another group.
    draft = target.with_name(f".{target.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
