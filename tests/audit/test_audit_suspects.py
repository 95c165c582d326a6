"""Which columns an audit names, on tables whose causes are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association as cramers_v
from sklearn.metrics import roc_auc_score

from benchmarks.audit.alarms import alarms_of
from benchmarks.audit.harmless import innocent_table
from biaslab.audit.diagnose.artefacts import artefacts, association
from biaslab.audit.diagnose.probe import Probe, mean_auc
from biaslab.audit.diagnose.suspects import examine
from biaslab.audit.model.encoders import encode, fit_encoder

ROWS = 1500


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def causes(rng, count=4, noise=1.0):
    table = pd.DataFrame(rng.normal(size=(ROWS, count)), columns=[*"abcdef"[:count]])
    return table, (table.sum(axis=1) + noise * rng.normal(size=ROWS) > 0).to_numpy(int)


def echo(y, rng, agreement=0.95):
    return np.where((rng.random(len(y)) < agreement) == y, "left", "right")


def named(table, y):
    return {s["column"]: s["kind"] for s in examine(table, y, np.arange(len(y)), 0)}


def test_auc_and_association_agree_with_the_libraries(rng):
    y, scores = rng.integers(3, size=200), rng.dirichlet([1, 1, 1], 200)
    assert mean_auc(y, scores) == pytest.approx(roc_auc_score(y, scores, multi_class="ovr"))
    other = (y + (rng.random(200) < 0.4)) % 2
    assert association(y, other)[0] == pytest.approx(cramers_v(pd.crosstab(y, other)))


def test_one_shortcut_is_named_with_its_true_strength(rng):
    table, y = causes(rng)
    table = table.assign(hint=echo(y, rng))
    assert named(table, y) == {"hint": "dominant"}
    probe = Probe(encode(fit_encoder(table), table), y, np.arange(ROWS), 0)
    alone = {name: probe.alone(place) for place, name in enumerate(table)}
    assert alone["hint"] == pytest.approx(0.95, abs=0.015)
    # For a cause with correlation ρ to a Gaussian cut at 0, AUC = 1/2 + (2/π) asin(ρ/√2).
    assert alone["a"] == pytest.approx(0.5 + 2 / np.pi * np.arcsin(10**-0.5), abs=0.04)


def test_shortcuts_that_mask_each_other_are_all_named(rng):
    table, y = causes(rng)
    pair = table.assign(first=echo(y, rng), second=echo(y, rng))
    assert named(pair, y) == {"first": "masked", "second": "masked"}
    leak = y + 0.1 * rng.normal(size=ROWS)
    assert named(table.assign(leak=leak, twin=-leak), y).keys() == {"leak", "twin"}


def test_two_causes_that_add_up_are_no_shortcuts(rng):
    table, y = causes(rng, 2, noise=0)
    assert named(table.assign(idle=rng.normal(size=ROWS)), y) == {}


def test_innocent_tables_raise_no_alarm():
    assert [alarms_of(innocent_table(seed), seed) for seed in range(6)] == [(set(), False)] * 6


def test_traces_of_recording_and_their_site_are_named(rng):
    site = rng.integers(3, size=ROWS)
    y = (rng.random(ROWS) < np.array([0.2, 0.3, 0.9])[site]).astype(int)
    table = pd.DataFrame(
        {
            "site": np.array([*"xyz"])[site],
            "filled_in": np.where(site == 2, 0, rng.normal(200, 20, ROWS)),
            "skipped": np.where(site == 2, np.nan, rng.normal(size=ROWS)),
            "gaps_at_random": np.where(rng.random(ROWS) < 0.3, np.nan, rng.normal(size=ROWS)),
            "often_zero": rng.normal(size=ROWS).clip(-0.5) + 0.5,
        }
    )
    found = {suspect["column"]: suspect["kind"] for suspect in artefacts(table, y)}
    assert found == {"site": "site", "filled_in": "artefact", "skipped": "artefact"}
    assert artefacts(table, rng.permutation(y)) == []
