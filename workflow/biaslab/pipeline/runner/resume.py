"""Where a long run keeps its checkpoints. The keys of such runs cover this module."""

from pathlib import Path
from typing import TYPE_CHECKING

from biaslab.pipeline.files import digest

if TYPE_CHECKING:
    from biaslab.pipeline.task import Task


def resume_folder(task: "Task") -> Path:
    """A folder that outlives a failed or killed job, for this `task`'s key and inputs alone.

    Success and a forced rerun empty it. A kill can come at any time, so write by renaming.
    """
    inputs = digest({role: source.record.get("digest") for role, source in task.inputs.items()})
    folder = checkpoints_of(task.folder) / inputs[:16]
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def checkpoints_of(draft: Path) -> Path:
    """Each attempt at a run has a draft of its own, and they differ only in their suffix."""
    return draft.with_suffix(".resume")
