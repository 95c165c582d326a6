"""What a record says about where it was computed. None of it enters a key."""

import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata

from biaslab.pipeline.paths import IS_CHECKOUT, PACKAGE, WORKFLOW

_LIBRARIES = (
    "biaslab",
    "snakemake",
    "mlflow",
    "torch",
    "numpy",
    "numba",
    "scipy",
    "scikit-learn",
    "pandas",
    "matplotlib",
    "seaborn",
    "transformers",
)


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def computing_versions() -> dict[str, str]:
    """Of the libraries that can change a result. Keys cover biaslab's own code."""
    others = ("biaslab", "snakemake", "mlflow")
    return {name: version for name, version in versions().items() if name not in others}


@cache
def git_commit() -> str | None:
    """biaslab's own commit, ending in -dirty if it had uncommitted edits."""
    if IS_CHECKOUT and (WORKFLOW / ".git").exists():
        describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        with suppress(OSError):
            result = subprocess.run(describe, cwd=WORKFLOW, capture_output=True, text=True)
            return result.stdout.strip() or None
    stamp = PACKAGE / "COMMIT"
    return stamp.read_text().strip() if stamp.is_file() else None
