"""How a training loop shows its curves while it runs, without knowing who looks."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

_SHORTEST_GAP = 2.0  # seconds
# Later, the gap is this share of the time so far, so that days of training make few points.
_GAP_SHARE = 0.005

Sink = Callable[[str, int, float], object]


@dataclass
class _Listener:
    sink: Sink
    started: float
    due: dict[str, float]


_LISTENER: ContextVar[_Listener | None] = ContextVar("listener", default=None)


def report_progress(name: str, step: int, value: Any) -> None:
    """Offer a point of the curve `name`. Call it at every `step`: it takes one every few seconds.

    `value` is a number, an array or a tensor, and is read only then, so a GPU is not kept waiting.
    One with several entries, such as a loss per seed, gives the curves `<name>/0`, `<name>/1`, ...
    """
    if (listener := _LISTENER.get()) is None:
        return
    now = time.monotonic()
    if now < listener.due.get(name, listener.started + _SHORTEST_GAP):
        return
    listener.due[name] = now + max(_SHORTEST_GAP, _GAP_SHARE * (now - listener.started))
    values = value.reshape(-1).tolist() if hasattr(value, "reshape") else [value]
    for index, each in enumerate(values):
        listener.sink(f"{name}/{index}" if len(values) > 1 else name, int(step), float(each))


@contextmanager
def listening(sink: Sink) -> Iterator[None]:
    token = _LISTENER.set(_Listener(sink, time.monotonic(), {}))
    try:
        yield
    finally:
        _LISTENER.reset(token)
