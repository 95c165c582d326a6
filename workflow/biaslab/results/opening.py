"""`open_results`, and what it gives."""

import pkgutil
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from biaslab._errors import UserError
from biaslab._plugins import add_import_folders, forget_import_folders
from biaslab.pipeline.plan.code import forget_sources
from biaslab.pipeline.runner.compute import edited_modules, make_task
from biaslab.pipeline.task import Input, Task
from biaslab.report.scores import gather, require_names, rows_where
from biaslab.results.current import Store
from biaslab.results.units import unit_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torch import nn

    from biaslab.methods.training.rows import LabelledRows

_WITH_MODELS = ("simplicity", "features")


def open_results(folder: str | PathLike[str] = "results") -> "Results":
    """Read the results in that `folder`, as they were last built. Nothing is written."""
    return Results(Path(folder).expanduser().absolute())


class Results:
    """The measurements, runs and figures of a results `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._store = folder, Store(folder)

    def frame(self) -> pd.DataFrame:
        """Every current measurement: the rows of each study's metrics.csv.

        It also has the columns `study`, `unit` and `run`, which is the measuring run's folder in
        the store.
        """
        return self._frame.copy()

    def run(self, **filters: Any) -> "StoredRun":
        """The one run of a method, setting and seed whose measurements have these values.

        The `filters` are columns of `frame`, such as study, experiment, method, data and seed.
        """
        require_names(filters, self._frame.columns, "column")
        rows = self._frame
        for name, value in filters.items():
            if (narrower := rows_where(rows, **{name: value})).empty:
                there = ", ".join(map(str, rows[name].dropna().unique())) or "none"
                raise UserError(f"No run has {name}={value!r} there. The values are: {there}.")
            rows = narrower
        trials = {repr(self._labels(run)): self._labels(run) for run in rows["run"].unique()}
        first, *others = trials.values()
        if others:
            name = next(key for key in first if any(each.get(key) != first[key] for each in others))
            values = ", ".join(dict.fromkeys(str(each.get(name)) for each in trials.values()))
            raise UserError(
                f"{len(trials)} runs match. Also give {name}, which is one of {values}."
            )
        runs = [folder for folder in self._evaluations if self._labels(folder) == first]
        own = rows_where(self._frame, run=runs).dropna(axis="columns", how="all")
        which = {name: value for name, value in filters.items() if name not in first}
        return StoredRun(first, own.reset_index(drop=True), which, self._store)

    def figure(self, name: str, study: str | None = None) -> "Figure":
        """The figure of that `name`, drawn again so that it can be restyled.

        If the code that drew it has changed since, the Figure holds the stored picture. `study`
        tells apart figures of the same name.
        """
        studies = [study] if study else self._frame["study"].unique()
        figures = {each: self._store.exported(each, "figure") for each in studies}
        require_names([name], [each for own in figures.values() for each in own], "figure")
        owner, *others = [each for each, own in figures.items() if name in own]
        if others:
            raise UserError(f"{owner} and {others[0]} both have a figure {name}. Give `study`.")
        run = figures[owner][name]
        if _edited(run, self._store):
            return _picture(run.folder / f"{name}.png")
        with TemporaryDirectory() as scratch:
            task = replace(_task_of(run, self._store), folder=Path(scratch))
            pkgutil.resolve_name(run.record["spec"]["entry"])(task)
        return task.figures[0]

    def _labels(self, folder: str) -> dict[str, Any]:
        study, run = self._evaluations[folder]
        trial = dict(run.record["spec"]["trial"])
        return {"study": study, **trial.pop("settings"), **trial}

    @cached_property
    def _evaluations(self) -> dict[str, tuple[str, Input]]:
        found = self._store.evaluations()
        return {run.record["spec"]["folder"]: (study, run) for study, run in found}

    @cached_property
    def _frame(self) -> pd.DataFrame:
        if not self._evaluations:
            raise UserError(f"{self.folder} holds no study's results. Build one first.")
        parts = []
        for study in dict.fromkeys(study for study, _ in self._evaluations.values()):
            runs = {name: run for name, (own, run) in self._evaluations.items() if own == study}
            rows = gather(Task(self.folder, {}, runs, {}), with_role="run")
            units = {name: unit_of(name) for name in rows["metric"].unique()}
            for run in runs.values():
                units |= {k: v["unit"] or "number" for k, v in run.notes.get("metrics", {}).items()}
            rows.insert(rows.columns.tolist().index("value") + 1, "unit", rows["metric"].map(units))
            rows.insert(0, "study", study)
            parts.append(rows)
        return pd.concat(parts, ignore_index=True)


@dataclass(frozen=True, repr=False)
class StoredRun:
    """One method, setting and seed, which its `labels` name."""

    labels: dict[str, Any]
    _rows: pd.DataFrame
    _which: dict[str, Any]
    _store: Store

    def __repr__(self) -> str:
        return f"StoredRun({', '.join(f'{key}={value!r}' for key, value in self.labels.items())})"

    def frame(self) -> pd.DataFrame:
        """Its measurements."""
        return self._rows.copy()

    def model(self, **which: Any) -> "nn.Module":
        """The model whose numbers are reported, in eval mode on the CPU.

        In the features study, `which` may give a `rule` other than the main one, and gives the
        `objective` or `round` where the run has several.
        """
        require_names(which, self._rows.columns, "column")
        task = self._task()
        self._require_same_architecture(task)
        model: nn.Module = self._reader().model(task, self._rows, self._which | which)
        return model

    def data(self, split: str = "test") -> "LabelledRows":
        """The rows of that `split`, as the model takes them."""
        task = self._task()
        rows: LabelledRows = self._reader().data(task, split)
        return rows

    def _require_same_architecture(self, task: Task) -> None:
        """A file holds weights, and a plugin's code says what is done with them."""
        from biaslab.models._storage import classes_in

        runs = [run for role, run in task.inputs.items() if role in ("trained", "start")]
        files = (path for run in runs for path in run.folder.glob("*.safetensors"))
        needed = {name for path in files for name in classes_in(path)}
        needed.add(task.params.get("model", {}).get("function", "biaslab."))
        if all(name.startswith(("biaslab.", "torch.")) for name in needed):
            return
        edited = (name for run in runs for name in _edited(run, self._store))
        if own := [name for name in edited if not name.startswith("biaslab.")]:
            raise UserError(
                f"This model is built by {own[0]}, which has changed or gone since the run. "
                "Run the workflow again, or restore that file."
            )

    def _reader(self) -> Any:
        return import_module(f"biaslab.studies.{self.labels['study']}.reading")

    def _task(self) -> Task:
        """The training run's, with the inputs and runs of all its evaluations besides."""
        evaluations = [self._store.stored(folder) for folder in self._rows["run"].unique()]
        inputs = {k: v for run in evaluations for k, v in self._store.inputs(run).items()}
        trained = inputs.get("candidates") or inputs.get("model")
        if self.labels["study"] not in _WITH_MODELS or not trained or "data" not in inputs:
            raise UserError(f"{self} trains no classifier. Its numbers are in frame().")
        task = _task_of(trained, self._store)
        own = {run.record["spec"]["entry"].rpartition(":")[2]: run for run in evaluations}
        return replace(task, inputs={**own, **inputs, **task.inputs, "trained": trained})


def _task_of(run: Input, store: Store) -> Task:
    """Its paths start from the folder that holds the results."""
    spec, home = run.record["spec"], store.results.parent
    forget_import_folders()
    add_import_folders(str(home / folder) for folder in spec.get("import_from", ()))
    places = {role: str(home / path) for role, path in spec.get("places", {}).items()}
    return make_task(spec | {"places": places}, run.folder, store.inputs(run), "cpu")


def _edited(run: Input, store: Store) -> list[str]:
    """The modules that have changed or gone since the run."""
    spec = run.record["spec"]
    folders = [str(store.results.parent / each) for each in spec.get("import_from", ())]
    forget_sources()
    try:
        return edited_modules(spec | {"import_from": folders})
    except UserError:
        return list(spec["code"])


def _picture(path: Path) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.image import imread

    pixels, dpi = imread(path), 200
    figure = Figure((pixels.shape[1] / dpi, pixels.shape[0] / dpi), dpi)
    axis = figure.add_axes((0, 0, 1, 1))
    axis.imshow(pixels)
    axis.set_axis_off()
    return figure
