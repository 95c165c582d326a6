"""Keep the garbage collector and the allocator out of the way of short-lived processes."""

import atexit
import gc


def collect_rarely() -> None:
    """Importing torch or MLflow makes many objects, and few are garbage.

    The last collection, at exit, would take a second after torch and free nothing that matters.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def reuse_freed_memory() -> None:
    """glibc would hand a step's tensors back to the system, and fault them in again at the next.

    Once it has freed a block of up to 32 MiB, it keeps smaller ones, as mallopt(3) describes.
    """
    bytes(31 << 20)
