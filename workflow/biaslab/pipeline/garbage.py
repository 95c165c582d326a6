"""Keep the garbage collector out of the way of short-lived processes."""

import atexit
import gc


def collect_rarely() -> None:
    """Importing torch or MLflow makes many objects, and few are garbage.

    The last collection, at exit, would take a second after torch and free nothing that matters.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
