"""What the study produces: its figures, tables, metrics and claims, and the runs behind them."""

from collections.abc import Iterator
from typing import Any

from biaslab.pipeline.spec import Experiment, Plan, Run, Study
from biaslab.studies.simplicity.config import Simplicity
from biaslab.studies.simplicity.experiments import EXPERIMENTS
from biaslab.studies.simplicity.trials import PACKAGE, STUDY_NAME, Planner

_INTRODUCTION = (
    "After Morwani, Batra, Jain and Netrapalli (2023). P projects on a few input directions and P⊥ "
    "on the rest. P⊥-pC is how often a prediction changes when the rest is taken from another "
    "input, and P-pC how often it changes when the part in P is. In the independent features model "
    "(IFM), one coordinate separates the classes linearly with margin γ, and every other does so "
    "nonlinearly. Rich networks move far from their start, and lazy ones stay near it. OrthoP "
    "trains each new member of an ensemble on P⊥ alone."
)

# name: (experiment, module:function under figures/)
_FIGURES = {
    "ifm_collapse": ("ifm", "collapse:ifm_collapse"),
    "ifm_robustness": ("ifm", "robustness:robustness"),
    "lazy_margin": ("point_mass", "lazy:lazy_margin"),
    "ntk_logits": ("ntk", "lazy:ntk_logits"),
    "slabs_shuffled": ("slabs", "shuffled:slabs_shuffled"),
    "digits_effective_rank": ("digits", "collapse:digits_effective_rank"),
    "digits_rank_curve": ("digits", "rank_curve:rank_curve"),
    "digits_directions": ("digits", "directions:directions"),
    "digits_diversity": ("digits", "diversity:diversity"),
    "digits_robustness": ("digits", "robustness:robustness"),
    "collage_directions": ("collage", "directions:directions"),
    "collage_shuffled": ("collage", "shuffled:collage_shuffled"),
    "collage_robustness": ("collage", "robustness:robustness"),
    "width_sweep": ("width", "width:width_sweep"),
}

_TRAINED = ("ifm", "point_mass", "slabs", "digits", "collage")
# A function in tables.py: the experiments that it draws on.
_TABLES = {
    "mixing": _TRAINED,
    "mixing_by_label": _TRAINED,
    "projection": _TRAINED,
    "finders": ("point_mass", "digits", "collage"),
    "diversity": _TRAINED,
    "robustness": ("digits", "collage"),
}

_Evaluations = dict[str, list[Run]]


def plan(config: Any) -> Plan:
    study: Simplicity = config.simplicity
    planner = Planner(study, config.seeds, config.device)
    chosen = {name: entry for name, entry in EXPERIMENTS.items() if name in study.experiments}
    evaluations: _Evaluations = {
        name: list(experiment(planner)) for name, (experiment, _) in chosen.items()
    }
    return Plan(
        title="One-hidden-layer networks depend on a few input directions",
        introduction=_INTRODUCTION,
        experiments={
            name: Experiment(question, getattr(study, name).model_dump())
            for name, (_, question) in chosen.items()
        },
        outputs=[*_figures(evaluations, study), *_tables(evaluations), *_summaries(evaluations)],
        headlines=("accuracy", "effective_rank", "p_perp_pc", "p_pc"),
    )


def _figures(evaluations: _Evaluations, study: Simplicity) -> Iterator[Run]:
    ensembles = {"orthop", "independent"} & {*study.digits.rich.methods, *study.digits.lazy.methods}
    for name, (experiment, function) in _FIGURES.items():
        if experiment in evaluations and (ensembles or name != "digits_diversity"):
            yield Run(
                study=STUDY_NAME,
                stage="figure",
                name=name,
                job="digits" if experiment in ("digits", "width") else "planted",
                entry=f"{PACKAGE}.figures.{function}",
                params={"name": name},
                inputs=_inputs(evaluations, [experiment]),
                exports=_exports("figures/", name, "png", "pdf", "csv"),
                shown_in=(experiment,),
            )


def _tables(evaluations: _Evaluations) -> Iterator[Run]:
    for name, experiments in _TABLES.items():
        if present := [experiment for experiment in experiments if experiment in evaluations]:
            yield Run(
                study=STUDY_NAME,
                stage="report",
                name=name,
                job="tables",
                entry=f"{PACKAGE}.tables:{name}",
                params={"name": name},
                inputs=_inputs(evaluations, present),
                exports=_exports("tables/", name, "md", "tex"),
                shown_in=tuple(present),
            )


def _summaries(evaluations: _Evaluations) -> Iterator[Run]:
    entries = {
        "metrics": "biaslab.report.scores:write_metrics",
        "claims": f"{PACKAGE}.claims:claims",
    }
    for name, entry in entries.items():
        yield Run(
            study=STUDY_NAME,
            stage="report",
            name=name,
            job="tables",
            entry=entry,
            inputs=_inputs(evaluations, list(evaluations)),
            exports=_exports("", name, "csv"),
        )


def _inputs(evaluations: _Evaluations, experiments: list[str]) -> dict[str, Run]:
    return {run.name: run for experiment in experiments for run in evaluations[experiment]}


def _exports(folder: str, name: str, *endings: str) -> dict[str, str]:
    return {f"{name}.{ending}": f"{STUDY_NAME}/{folder}{name}.{ending}" for ending in endings}


STUDY = Study(Simplicity, plan)
