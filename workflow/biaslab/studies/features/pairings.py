"""Say, before any job starts, which methods cannot run on a data set."""

from collections.abc import Iterator
from typing import Any

from biaslab._errors import UserError
from biaslab.studies.features.setup import DataSetup
from biaslab.studies.shared.choices import unmet_need
from biaslab.studies.shared.corpora.planning import corpus_facts


def notices(config: Any, name: str, setup: DataSetup) -> Iterator[str]:
    """Such a method's cells stay empty. A learner is refused, as other runs need its features."""
    facts = corpus_facts(config, str(setup.dataset))
    has = {"groups": facts.has_groups, "environments": facts.has_environments}
    has["tokens"] = setup.fine_tune and facts.kind == "text"
    sweeps = [getattr(setup, each) for each in ("frozen", "unfrozen") if each in setup.experiments]
    for learner in (each for sweep in sweeps for each in sweep.learners if each != "random"):
        if reason := unmet_need(learner, **has):
            raise UserError(f"features.data.{name}: {reason}. Take it out of the learners.")
    used = setup.groups.methods * ("groups" in setup.experiments)
    objectives = [each for sweep in sweeps for each in sweep.objectives if each != "dfr_s"]
    reasons = {method: unmet_need(method, **has) for method in [*used, *objectives]}
    if "group_dro" in objectives and "group_dro" not in used:  # As an objective, it is over these.
        reasons["group_dro"] = unmet_need("vrex", **has)
    by_reason: dict[str, list[str]] = {}
    for method, reason in reasons.items():
        if reason:
            by_reason.setdefault(reason.partition(" ")[2], []).append(method)
    for reason, methods in by_reason.items():
        yield f"features.data.{name} leaves out {', '.join(methods)}: each {reason}."
