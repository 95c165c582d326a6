"""Share one MLflow store between results folders: take turns, and know whose runs are whose."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from biaslab.pipeline.files import read_json, write_json
from biaslab.pipeline.lock import locked
from biaslab.pipeline.paths import RESULTS, STATE, STORE
from biaslab.tracking.location import local_store, sqlite_file

# Between this folder's publisher and its watcher, which also share their bookkeeping.
_FOLDER_LOCK = STATE / "mlflow.lock"
_ID = STORE / "id.json"
_HOME = STORE / "home.json"


@contextmanager
def sole_writer(uri: str) -> Iterator[None]:
    """A server or a database server keeps its writers apart by itself."""
    with ExitStack() as held:
        held.enter_context(locked(_FOLDER_LOCK))
        if store := local_store(uri):
            store = store.resolve()
            lock = store.with_name(f".{store.name}.lock") if sqlite_file(uri) else store / ".lock"
            held.enter_context(locked(lock))
            with suppress(OSError):
                lock.chmod(0o666)  # A colleague must be able to take it too.
        yield


def owner_id(uri: str) -> str:
    """It marks the runs that this folder may change. A move keeps it.

    A copy of the folder owns the runs in its copy of a store, but not those in one outside.
    """
    if read_json(_ID) is None:
        write_json(_ID, uuid.uuid4().hex)
    first, here = str(read_json(_ID)), str(STORE.resolve())
    home = read_json(_HOME) or {"id": first, "path": None}
    if home["path"] != here:
        home = {"id": uuid.uuid4().hex if _is_still_there(home) else home["id"], "path": here}
        write_json(_HOME, home)
    store = local_store(uri)
    tops = (Path.cwd(), RESULTS.resolve())
    is_inside = store and any(store.resolve().is_relative_to(top) for top in tops)
    return first if is_inside else str(home["id"])


def _is_still_there(home: dict[str, str]) -> bool:
    try:
        return bool(home["path"]) and read_json(Path(home["path"], _HOME.name)) == home
    except OSError:  # It is somebody else's.
        return True
