"""Find the stored runs that no plan can name, because what they were made from is away."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from biaslab.audit._plan import STUDY as AUDIT
from biaslab.pipeline.config.loading import Config
from biaslab.pipeline.plan.spec import SHARED, Run
from biaslab.pipeline.store.records import without_key
from biaslab.studies.registry import study_names

Spec = Mapping[str, Any]


def made_from_absent(
    stored: Mapping[str, Spec],
    planned: Iterable[Run],
    only_for: list[Config] | None,
    say: Callable[[str], object],
) -> set[str]:
    """With `only_for`, a file counts only while one of those configs names it."""
    namesakes = defaultdict(list)
    for run in planned:
        if run.files or run.places:
            namesakes[without_key(run.folder)].append(run.spec)
    named = json.dumps([config.shareable() for config in only_for or ()])
    studies = {*study_names(), SHARED, AUDIT}
    causes: dict[str, str] = {}
    for folder, spec in stored.items():
        # The file may have moved since the run, so look where the plans have it too.
        absent = [path for run in namesakes[without_key(folder)] for path in _absent(spec, run)]
        own = [*spec.get("places", {}).values(), *spec.get("paths", {}).values()]
        if only_for is None or any(json.dumps(path).removesuffix('"') in named for path in own):
            absent += _absent(spec, spec)
        if (study := folder.partition("/")[0]) not in studies:
            causes[folder] = f"The study {study} is not installed, so its runs are kept."
        elif absent:
            causes[folder] = (
                f"{absent[0]} is missing, so every run that may have been made from it is kept."
            )
    for cause in sorted(set(causes.values())):
        say(cause)
    return _with_later_runs(set(causes), stored)


def _absent(stored: Spec, located: Spec) -> Iterator[str]:
    """The places in `located` that are gone or empty, of those that `stored` has in its key."""
    digests = stored["files"]
    if any(digests.values()):
        places = located.get("places", {})
        yield from (p for role, p in places.items() if digests.get(role, True) and _is_gone(p))
        paths = located.get("paths", {})
        yield from (p for role, p in paths.items() if digests.get(role) and _is_gone(p))


def _is_gone(path: str) -> bool:
    """A disk that is not mounted leaves an empty folder."""
    if os.path.isdir(path):  # noqa: PTH112  Path's own raise where they may not look.
        return not any(Path(path).glob("*"))
    return not os.path.exists(path)  # noqa: PTH110


def _with_later_runs(folders: set[str], stored: Mapping[str, Spec]) -> set[str]:
    readers = defaultdict(list)
    for folder, spec in stored.items():
        # A page reads every study, and would keep them all.
        for source in spec["inputs"].values() if spec["name"] != "page" else ():
            readers[source].append(folder)
    waiting = list(folders)
    while waiting:
        later = set(readers[waiting.pop()]) - folders
        folders |= later
        waiting += later
    return folders
