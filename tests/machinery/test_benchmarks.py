"""The benchmarks' checks and output. Nothing here depends on a timing."""

from dataclasses import replace

import pandas as pd
import pytest
import torch

from benchmarks import __main__ as bench
from benchmarks import features, momentum, sensing, sharpness
from benchmarks.case import Disagreement
from biaslab.methods._sets import subset


@pytest.mark.parametrize(
    ("module", "check"),
    [
        (sensing, sensing.check_small_batches),
        (sharpness, sharpness.check),
        (momentum, momentum.check),
    ],
)
def test_the_sides_agree_and_the_check_notices_a_doubled_step(module, check, monkeypatch):
    monkeypatch.setattr(sensing, "_DRAWS", 1000)
    check()
    descent = module.Descent
    monkeypatch.setattr(module, "Descent", lambda rate, steps: descent(2 * rate, steps))
    with pytest.raises(Disagreement):
        check()


def test_the_feat_recipes_agree_and_the_check_notices_another_retention(monkeypatch):
    few = subset(features._rows(), torch.arange(600))
    monkeypatch.setattr(features, "_rows", lambda: few)
    features.check()
    train = features.train_ifeat
    monkeypatch.setattr(
        features, "train_ifeat", lambda *given, retention: train(*given, retention=1)
    )
    with pytest.raises(Disagreement):
        features.check()


def test_the_table_is_written_only_if_every_case_agrees(tmp_path, monkeypatch):
    def disagree():
        raise Disagreement

    sides = {name: replace(getattr(momentum.CASE, name), steps=5) for name in ("ours", "baseline")}
    case = replace(momentum.CASE, **sides)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bench, "CASES", [case, replace(case, check=disagree)])
    with pytest.raises(SystemExit, match="disagree"):
        bench.main()
    assert not bench.OUTPUT.exists()
    monkeypatch.setattr(bench, "CASES", [case])
    bench.main()
    table = pd.read_csv(tmp_path / "results/benchmarks.csv")
    assert list(table) == ["case", "ours_s", "baseline_s", "ratio"]
    assert list(table["ratio"]) == pytest.approx(list(table["baseline_s"] / table["ours_s"]))
