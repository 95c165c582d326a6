"""Find what no current config uses in the store, and remove it when told to."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from biaslab._errors import UserError
from biaslab.pipeline import attempts
from biaslab.pipeline.files import read_json
from biaslab.pipeline.lock import hold_lock
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.planned import planned_runs
from biaslab.pipeline.spec import Run
from biaslab.pipeline.store import (
    check_format,
    read_record,
    read_unchecked,
    stored_folders,
    without_key,
)
from biaslab.pipeline.targets import named_targets, page_run
from biaslab.tracking.manifest import MANIFEST
from biaslab.workspace.configs import UsedConfig
from biaslab.workspace.planning import load_plans


@dataclass(frozen=True)
class Unused:
    """`place` is its study and stage."""

    path: Path
    place: str
    bytes: int


def find_unused(configs: Iterable[UsedConfig], say: Callable[[str], object]) -> list[Unused]:
    check_format()
    # The last report may be on some of the studies only, and then no plan names it.
    used = {(read_json(MANIFEST) or {}).get("page", "")}
    for config in configs:
        used |= _planned_folders(config, say)
    at_work = {run for attempt in attempts.marked() if attempt.is_running() for run in attempt.runs}
    unused = [STORE / folder for folder in stored_folders() if not _is_used(folder, used)]
    unused += [path for path in STORE.glob("*/*/.*") if _is_leftover(path, used, at_work)]
    return [Unused(path, path.parent.relative_to(STORE).as_posix(), _size(path)) for path in unused]


def keep_others_out() -> None:
    """Before looking for what to remove, so that nothing can come into use in between."""
    hold_lock()
    if running := [attempt for attempt in attempts.marked() if attempt.is_running()]:
        raise UserError(
            f"The job {running[0].job} is still working on {running[0].host}. "
            "Wait for it to end, or cancel it."
        )


def remove(unused: Iterable[Unused]) -> None:
    for each in unused:
        try:
            if each.path.is_symlink():
                each.path.unlink()
            else:
                shutil.rmtree(each.path)
        except OSError as error:
            raise UserError(
                f"Cannot remove {error.filename}: {error.strerror}. Check its permissions."
            ) from None


def _planned_folders(used: UsedConfig, say: Callable[[str], object]) -> set[str]:
    try:
        config, plans = load_plans(used.overlay(), warn=lambda text: None)
    except UserError as error:
        raise UserError(
            f"Cannot tell what {used} uses, so nothing is pruned. {error}\n"
            "Correct that, or name the config to keep with --configfile."
        ) from None
    runs = planned_runs(plans)
    page = page_run(config, plans, named_targets(plans).values())
    return {*runs, page.folder, *_made_from_missing_files(runs.values(), say)}


def _made_from_missing_files(runs: Iterable[Run], say: Callable[[str], object]) -> set[str]:
    """A file that has moved, or whose disk is away, leaves keys unknown. So these go by name."""
    namesakes = defaultdict(list)
    for folder in stored_folders():
        namesakes[without_key(folder)].append(folder)
    unknown: set[str] = set()
    missing: set[Path] = set()
    for run in runs:
        gone = _missing_files(run, namesakes[without_key(run.folder)])
        if gone or any(source.folder in unknown for source in run.inputs.values()):
            unknown.add(run.folder)
        missing |= gone
    for path in sorted(missing):
        say(f"{path} is missing, so every run that may have been made from it is kept.")
    return {folder for planned in unknown for folder in namesakes[without_key(planned)]}


def _missing_files(run: Run, namesakes: list[str]) -> set[Path]:
    """Those that were there for a stored run of the same name."""
    return {
        path
        for role, path in run.files.items()
        if not path.exists()
        for record in map(read_unchecked, namesakes)
        if record and record["spec"]["files"].get(role)
    }


def _is_used(folder: str, used: set[str]) -> bool:
    if folder in used:
        return True
    record = read_unchecked(folder)  # It refuses a later format, which is not ours to judge.
    # A failure's log is of use while its run is still wanted and missing.
    failed_at = record["job"]["runs"] if record and "job" in record else []
    return any(run in used and read_record(run) is None for run in failed_at)


def _is_leftover(path: Path, used: set[str], at_work: set[str]) -> bool:
    """A killed job's draft, or the checkpoints of a run that nobody will resume."""
    run = (path.parent.relative_to(STORE) / path.stem.removeprefix(".")).as_posix()
    if path.suffix == ".resume":
        return run not in used
    return path.suffix.startswith((".draft", ".replaced")) and run not in at_work


def _size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())
