"""Names that MLflow accepts for metrics, params and tags."""

import re
from functools import cache

_LONGEST = 250


@cache
def mlflow_key(name: str) -> str:
    """One name that it refuses, such as acc@1, would otherwise stop all publishing."""
    parts = (re.sub(r"[^\w .:-]", "_", part) for part in name[-_LONGEST:].split("/"))
    return "/".join(re.sub(r"^\.+", "_", part) for part in parts if part) or "_"
