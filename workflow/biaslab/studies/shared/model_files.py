"""Plan a file for each reported model, under a name that no change of the config moves."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from biaslab.pipeline.paths import RESULTS
from biaslab.pipeline.plan.spec import Run, Trial


def model_files(
    evaluations: Iterable[Run], objectives: Callable[[Run], Iterable[str]] = lambda run: ()
) -> dict[str, Callable[[], Run]]:
    """For Plan.on_request. `objectives` names the models of an evaluation that has several."""
    by_trial: dict[str, dict[str, Run]] = {}
    for run in evaluations:
        if run.trial:
            by_trial.setdefault(run.trial.name, {})[run.name] = run
    files: dict[str, Callable[[], Run]] = {}
    for runs in by_trial.values():
        first = next(iter(runs.values()))
        assert first.trial
        folder = _folder(first.trial)
        for objective in [*objectives(first)] or [""]:
            parts = [*folder, *filter(None, [objective]), f"seed_{first.trial.seed}"]
            place = f"{first.study}/models/{'/'.join(parts)}.safetensors"
            files[f"{RESULTS.as_posix()}/{place}"] = partial(_run, runs, objective, parts, place)
    return files


def _folder(trial: Trial) -> list[str]:
    words = [v if isinstance(v, str) else f"{k}_{v:g}" for k, v in trial.settings.items()]
    distinct = dict.fromkeys([trial.experiment, *words, trial.method])
    return [re.sub(r"[^\w.-]+", "_", word) for word in distinct]


def _run(evaluations: dict[str, Run], objective: str, parts: list[str], place: str) -> Run:
    first = next(iter(evaluations.values()))
    # Other weights may score the same, so the evaluations alone would not show a change.
    sources = (source for run in evaluations.values() for source in run.inputs.values())
    weights = {source.folder: source for source in sources if source.stage == "train"}
    return Run(
        study=first.study,
        stage="evaluate",
        name=" ".join(["model", *parts]),
        job=".".join(["model", *parts]),
        entry="biaslab.results.model_file:write_model",
        params={"study": first.study, "which": {"objective": objective} if objective else {}},
        inputs=weights | evaluations,
        calls={"reader": f"biaslab.studies.{first.study}.reading:model"},
        resources={key: value for key, value in first.resources.items() if key == "mem_mb"},
        exports={"model.safetensors": place},
    )
