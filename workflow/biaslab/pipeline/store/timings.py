"""How long a run took. Keys cover this module, so it imports no other."""

from collections.abc import Mapping
from typing import Any


def seconds_of(record: Mapping[str, Any]) -> float:
    """With the time that went into the parts that it took over from earlier runs."""
    timings = record["timings"]
    return float(timings["finished"] - timings["started"] + timings.get("seconds_reused", 0))
