"""No claim may hold for a model that has learnt nothing.

Every experiment is planned and evaluated as usual, and only training is taken away. Intervals have
no width here, so that a claim cannot pass this test by being too noisy to hold.
"""

import json
import re
import shutil
from copy import deepcopy

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from offline import build, exports_of, planned
from project import ROOT

from biaslab.methods import DiagonalTrajectory
from biaslab.pipeline.config.loading import read_config_file
from biaslab.pipeline.task import Task

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

DEFAULT, SMOKE = (read_config_file(ROOT / f"config/{name}.yaml") for name in ("config", "smoke"))
CLASSIFIERS, DYNAMICS = ["simplicity", "features"], ["sensing", "sharpness", "momentum"]
TOO_SMALL_TO_MOVE = 1e-30


def without_training(section):
    """The same keys, with no step that changes a weight."""
    found = {}
    for key, value in section.items():
        if isinstance(value, dict) and (own := without_training(value)):
            found[key] = own
        elif key.endswith("learning_rate"):
            found[key] = TOO_SMALL_TO_MOVE
        elif key.endswith("learning_rates"):
            found[key] = [TOO_SMALL_TO_MOVE]
    return found


def overlays():
    """smoke.yaml's short runs, with the sizes, starts and settings that the claims' rules need."""
    small = deepcopy(SMOKE)
    del small["features"]["data"], small["simplicity"]["point_mass"]["width"]
    del small["sensing"]["initial_scale"], small["features"]["unfrozen"]["learners"]
    del small["sharpness"]["activations"], small["sharpness"]["weight_decay"]
    still = {study: without_training(DEFAULT[study]) for study in CLASSIFIERS}
    still["features"]["dfr"] = {"inverse_penalties": [1e-9]}
    for study, experiment in {"sensing": "coloured_digits", "sharpness": "deep_network"}.items():
        still[study] = {experiment: without_training(DEFAULT[study][experiment])}
    objectives = {"objectives": ["vrex", "dfr"]}
    fewer = {
        "seeds": [100, 101],
        "simplicity": {"collage": {"methods": ["orthop", "divdis"], "tolerance": 0.9}},
        "features": {"frozen": objectives, "unfrozen": {"objectives": ["vrex"]}},
    }
    fewer["features"]["groups"] = {"methods": ["erm", "rwg", "dfr", "xrm"]}
    return small, still, fewer


def stand_in(weights, is_one_layer):
    """A method of the studies of dynamics, whose iterates are all `weights(start, rng)`."""

    def method(problems, schedule, **options):
        times, rng = schedule.times, np.random.default_rng(0)
        outcome = "not_converged" if options.get("tolerance") else "completed"
        starts = [0 * each.x[0] if is_one_layer else each.start for each in problems]
        paths = [np.stack([weights(start, rng)] * len(times)) for start in starts]
        still = np.zeros(starts[0].shape[-1])
        return [DiagonalTrajectory(times, path, outcome, still, still > 0, None) for path in paths]

    return method


def verdicts(folder, studies, weights=lambda start, rng: start):
    function = Task.function

    def untrained(task, role):
        if role == "method" and ".dynamics." in task.calls[role]:
            return stand_in(weights, "one_layer" in task.calls[role])
        return function(task, role)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Task, "function", untrained)
        patch.setattr("biaslab.models.ntk.PointMassNTK.logit", lambda *_, **__: 0.0)
        patch.setattr("biaslab.report.claims.stdtrit", lambda *_: 0)
        for stored in folder.glob("results/store/*/report/claims-*"):
            shutil.rmtree(stored)
        found = build(folder, [f"results/{study}/claims.csv" for study in studies], *overlays())
    files = zip(studies, found.values(), strict=True)
    return {study: json.loads(path.with_suffix(".json").read_text()) for study, path in files}


def holding(claims):
    return {each["claim"] for own in claims.values() for each in own if each["verdict"] == "holds"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("untrained")


@pytest.fixture(scope="module")
def untrained(folder):
    return verdicts(folder, CLASSIFIERS + DYNAMICS)


def test_no_claim_holds_for_an_untrained_model(untrained):
    assert holding(untrained) == set()


def test_the_manual_has_all_of_the_papers_claims_and_the_right_origins(untrained):
    for study, claims in untrained.items():
        page = (ROOT / f"docs/results/{study}.md").read_text(encoding="utf-8")
        listed = re.findall(r"(?m)^\| `(\w+)` \| (paper|control|ours) \|", page)
        made = {(each["claim"], each["origin"]) for each in claims}
        assert {each for each in made if each[1] == "paper"} <= set(listed) <= made


def test_each_claims_evidence_is_a_figure_or_table_of_its_study(untrained):
    exports = exports_of(planned({}))
    for study, claims in untrained.items():
        shown = set(re.findall(rf"results/{study}/(?:figures|tables)/(\w+)", " ".join(exports)))
        for claim in claims:
            assert claim["evidence"] and set(claim["evidence"]) <= shown, claim["claim"]


def test_no_claim_holds_for_random_weights_of_a_solutions_size(tmp_path):
    def random(start, rng):
        return rng.normal(size=start.shape) / start.shape[-1] ** 0.5

    assert holding(verdicts(tmp_path, DYNAMICS, random)) == set()


def coin(path, erm):
    """A run's scores as a coin's are expected to be. `erm` has patterns and values for ERM's."""
    trial = json.loads(path.with_name("record.json").read_text())["spec"]["trial"]
    scores, chance = (
        pq.read_table(path).to_pandas(),
        0.1 if trial["experiment"] == "digits" else 0.5,
    )
    values = {
        "accuracy": chance,
        "^p_(perp_)?pc": 100 * (1 - chance),
        "mistake_diversity": 100 * chance,
        "logit_correlation|^invariant$|^spurious$": 0,
        "^logit_(negative|positive)": -0.1,
        "speed_ratio|spurious_lead_share": 0.5,
    }
    for pattern, value in (values | (erm if trial["method"] == "erm" else {})).items():
        scores.loc[scores["metric"].str.contains(pattern), "value"] = value
    return pa.Table.from_pandas(scores, preserve_index=False)


def test_no_claim_holds_for_a_coin(folder, untrained, monkeypatch):
    monkeypatch.setattr("biaslab.report.scores._read", lambda path, _: coin(path, {}))
    assert holding(verdicts(folder, CLASSIFIERS)) == set()


def test_a_coin_does_not_beat_an_erm_that_follows_the_shortcut(folder, untrained, monkeypatch):
    erm = {"^accuracy|^val_": 0.9, "^worst_": 0.1}
    monkeypatch.setattr("biaslab.report.scores._read", lambda path, _: coin(path, erm))
    held = holding(verdicts(folder, CLASSIFIERS))
    assert "erm_fails_ood" in held
    others = "feat_|lifts|group_dro|orthop|independent|suffice|divdis|retention|random_features"
    assert [claim for claim in held if re.search(others, claim)] == []
