"""The lines that status, prune and reproduce print."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from biaslab._phrases import counted

if TYPE_CHECKING:
    from biaslab.workspace.configs import UsedConfig
    from biaslab.workspace.prune import Unused
    from biaslab.workspace.reproduce import Reproduction
    from biaslab.workspace.status import JobStatus, Status

_STATES = ("done", "running", "failed", "stale", "to do")
_MOST_NAMES = 8


def status(found: "Status") -> Iterator[str]:
    """What needs attention comes last, where a terminal leaves it in view."""
    yield f"Config: {found.config}"
    by_state = {state: [job for job in found.jobs if job.state == state] for state in _STATES}
    for state in ("done", "to do", "stale", "running", "failed"):
        if jobs := by_state[state]:
            yield f"\n{state.capitalize()}"
            yield from _by_rule(jobs) if state in ("done", "to do") else _one_by_one(jobs)
    counts = Counter((job.study, job.state) for job in found.jobs)
    studies = list(dict.fromkeys(study for study, _ in counts))
    width = max(map(len, ["Jobs", *studies]))
    yield f"\n{'Jobs':<{width}}" + "".join(f"{state:>9}" for state in _STATES)
    for study in studies:
        yield f"{study:<{width}}" + "".join(f"{counts[study, state]:>9}" for state in _STATES)
    yield from (f"\n{note}" for note in found.notes)
    if found.old_exports:
        yield f"\nStored, but not yet copied out: {_some(found.old_exports, 3)}"
    if not found.is_published:
        yield "\nMLflow is behind the store. The next run publishes, as does `biaslab publish`."


def damage(files: int, damaged: Mapping[str, list[str]]) -> Iterator[str]:
    if not damaged:
        yield f"\nAll {files:,} stored files match their checksums."
        return
    yield "\nDamaged"
    for folder, problems in damaged.items():
        yield f"  {folder}"
        yield from (f"      {problem}" for problem in problems)
    yield "Delete these folders, and the next run computes them again."


def unused(kept: Sequence["UsedConfig"], found: Sequence["Unused"], each: bool) -> Iterator[str]:
    yield "Keeping what these use:"
    for config in kept:
        yield f"  {config}" + " (as it read before its file went)" * (not config.has_its_files)
    if not found:
        yield "\nThere is nothing to remove."
        return
    yield "\nUnused"
    places = defaultdict(list)
    for folder in found:
        places[folder.place].append(folder)
    for place, folders in sorted(places.items()):
        yield f"{_size(folders):>10}  {place}: {counted(len(folders), 'folder')}"
        if each:
            yield from (f"{_size([folder]):>10}      {folder.path}" for folder in folders)
    yield f"{_size(found):>10}  in all\n"


def reproduction(outcome: "Reproduction") -> Iterator[str]:
    if outcome.differences:
        yield from (f"  Differs: {difference}" for difference in outcome.differences)
    else:
        yield f"  Identical: {counted(outcome.files, 'file')}, its metrics and its notes."
    yield from (f"  Since it was stored: {change}" for change in outcome.changes)


def _by_rule(jobs: Sequence["JobStatus"]) -> Iterator[str]:
    names = defaultdict(list)
    for job in jobs:
        names[job.rule].append(job.name)
    yield from (f"  {rule}: {_some(each, _MOST_NAMES)}" for rule, each in names.items())


def _one_by_one(jobs: Sequence["JobStatus"]) -> Iterator[str]:
    for job in jobs:
        yield f"  {job.rule} {job.name}: {job.due:,} of {job.runs:,} runs to compute"
        yield from (f"      {reason}" for reason in job.reasons[:_MOST_NAMES])
        if len(job.reasons) > _MOST_NAMES:
            yield f"      and {len(job.reasons) - _MOST_NAMES} more, which --json lists"
        if job.log:
            yield f"      Log: {job.log}"


def _some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))


def _size(folders: Sequence["Unused"]) -> str:
    size = sum(folder.bytes for folder in folders)
    scale, unit = next(u for u in ((1e9, "GB"), (1e6, "MB"), (0, "kB")) if size >= u[0])
    return f"{size / (scale or 1e3):,.1f} {unit}"
