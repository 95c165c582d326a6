"""The names that figures and tables show, and what they say of a data set."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from biaslab.pipeline.task import Task
from biaslab.report.scores import gather

LEARNERS = {"random": "Random", "erm": "ERM", "feat": "FeAT", "ifeat": "iFeAT", "bonsai": "Bonsai"}
OBJECTIVES = {
    "own_head": "Own head",
    "erm": "ERM",
    "irmv1": "IRMv1",
    "vrex": "V-REx",
    "irmx": "IRMX",
    "ib_irm": "IB-IRM",
    "clove": "CLOvE",
    "iga": "IGA",
    "fishr": "Fishr",
    "group_dro": "GroupDRO",
    "dfr": "DFR",
    "dfr_s": "DFR-s (probe)",
}
_ACRONYMS = ("rwy", "suby", "rwg", "subg", "dfr", "jtt", "afr", "self", "xrm")


class _Names(dict[str, str]):
    def __missing__(self, name: str) -> str:
        """A method that another package adds shows under its own name."""
        return name


GROUP_METHODS = _Names(erm="ERM", group_dro="GroupDRO", **{n: n.upper() for n in _ACRONYMS})
GROUP_LABELS = {
    "none": "none",
    "tuning": "validation, to choose",
    "validation": "validation, to fit",
    "training": "training",
}
RULES = {
    "last": "last step",
    "in_distribution": "in-distribution validation",
    "shifted": "shifted validation",
    "validation": "validation",
    "mean_accuracy": "mean validation accuracy",
    "worst_group": "worst validation group",
    "oracle": "test oracle",
}


def evaluations(task: Task, experiment: str | None = None) -> list[Mapping[str, Any]]:
    """The notes of each input that holds scores, with its trial's `method` and `settings`."""
    found = [{**(i.record["spec"]["trial"] or {}), **i.notes} for i in task.inputs.values()]
    return [each for each in found if "about" in each and experiment in (None, each["experiment"])]


def about(task: Task) -> Mapping[str, Any]:
    """The data set's `title`, `score` and `chance`, and its `ceiling` if that is known."""
    return evaluations(task)[0]["about"]


def main_rule(task: Task) -> str:
    return evaluations(task)[0]["main_rule"]


def learner_names(facts: Mapping[str, Any]) -> dict[str, str]:
    """A backbone that is not fine-tuned is no random network."""
    return LEARNERS | ({"random": "Pretrained"} if facts.get("pretrained") else {})


def references(facts: Mapping[str, Any]) -> dict[str, float]:
    """The levels, in percent, that every score is to be read against."""
    known = {"Chance": facts["chance"], "Colour-blind ceiling": facts.get("ceiling")}
    return {name: 100 * level for name, level in known.items() if level is not None}


def in_percent(task: Task) -> pd.DataFrame:
    """The scores, with each accuracy in percent. A column that no method filled in is blank."""
    scores = gather(task)
    is_share = scores["metric"].str.contains("score|accuracy|group_low|group_high")
    scores["value"] = scores["value"].where(~is_share, 100 * scores["value"])
    return scores.assign(**{name: None for name in ("objective", "rule") if name not in scores})


def remarks(task: Task) -> str:
    """What did not apply, diverged or gave a warning, as sentences to end a caption with."""
    said: dict[str, str] = {}
    for notes in evaluations(task):
        name = (GROUP_METHODS | learner_names(notes["about"])).get(notes["method"], notes["method"])
        for sentence in notes["refusals"].values():
            said[sentence] = sentence
        # One seed's warning speaks for the others, whose counts differ a little.
        for sentence in notes["warnings"]:
            kind = name + "".join(letter for letter in sentence if letter.isalpha())
            said.setdefault(kind, f"{name}, seed {notes['seed']}: {sentence}")
    if count := sum(notes["diverged"] for notes in evaluations(task)):
        said["diverged"] = f"{count} of the runs diverged, and no rule could choose them."
    return "".join(f" {sentence}" for sentence in said.values())
