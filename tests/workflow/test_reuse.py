"""A changed grid trains only its new cells, and no image is encoded twice."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from offline import build
from PIL import Image
from project import ROOT
from tiny_backbones import write_tiny_resnet

import biaslab
from biaslab.models.pretrained.frozen import FrozenEncoder
from biaslab.pipeline.config.files import read_config_file
from biaslab.pipeline.plan.jobs import Job, group_into_jobs
from biaslab.pipeline.plan.spec import with_inputs
from biaslab.pipeline.runner.job import run_job
from biaslab.studies.features.train import heads, whole
from biaslab.studies.shared.backbones.config import BackboneSettings
from biaslab.studies.shared.backbones.planning import feature_inputs
from biaslab.studies.shared.corpora.planning import corpus_run
from biaslab.studies.shared.sweeps import train as sweeps
from biaslab.workspace.planning import load_plans

SMOKE = read_config_file(ROOT / "config/smoke.yaml") | {"seeds": [0]}
METRICS = "results/features/metrics.csv"


def spy(monkeypatch, owner, name, seen):
    """Gathers what `seen` makes of each call's arguments."""
    calls, function = [], getattr(owner, name)

    def noting(*arguments, **options):
        calls.extend(seen(*arguments, **options))
        return function(*arguments, **options)

    monkeypatch.setattr(owner, name, noting)
    return calls


def scores(folder, objectives, strengths, refits=()):
    grid = {"learners": ["erm"], "strengths": strengths, "steps": 6, "learning_rate": 0.05}
    features = {
        "experiments": ["frozen", "unfrozen"],
        "frozen": grid | {"objectives": [*objectives, *refits]},
        "unfrozen": grid | {"objectives": objectives},
    }
    folder.mkdir(exist_ok=True)
    return pd.read_csv(build(folder, [METRICS], SMOKE, {"features": features})[METRICS])


def test_objectives_and_strengths_are_trained_once_and_score_as_if_afresh(tmp_path, monkeypatch):
    frozen = spy(monkeypatch, heads, "train_heads", lambda *_, objectives, **__: objectives)
    unfrozen = spy(monkeypatch, whole, "train_objective", lambda *given, **_: given[3:4])

    def trained():
        found = [[(each.name, each.strength) for each in own] for own in (frozen, unfrozen)]
        frozen.clear(), unfrozen.clear()
        return found

    grown = tmp_path / "grown"
    scores(grown, ["erm", "vrex"], [1, 1000], ["dfr"])
    assert trained() == [[("erm", 1), ("vrex", 1), ("vrex", 1000)]] * 2
    steps = [
        (["erm", "vrex"], [1, 30, 1000], [("vrex", 30)]),
        (["irmv1", "erm", "vrex"], [30], [("irmv1", 30)]),
        (["erm", "vrex"], [1000], []),
    ]
    for number, (objectives, strengths, new) in enumerate(steps):
        found = scores(grown, objectives, strengths, ["dfr"])
        assert trained() == [new, new]
        fresh = scores(tmp_path / str(number), objectives, strengths, ["dfr"])
        pd.testing.assert_frame_equal(found, fresh, atol=1e-5)
        trained()

    records = (
        path.read_text() for path in grown.glob("results/store/features/train/*/record.json")
    )
    last = max(map(json.loads, records), key=lambda record: record["timings"]["finished"])
    assert last["timings"]["seconds_reused"] > 0
    for experiment in ("frozen", "unfrozen"):
        which = {"experiment": experiment, "method": "erm", "objective": "vrex"}
        runs = [
            biaslab.open_results(top / "results").run(**which) for top in (grown, tmp_path / "2")
        ]
        ours, theirs = (run.model()(run.data("test").x).detach() for run in runs)
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_sweep_trains_only_its_new_case(tmp_path, monkeypatch):
    rates = spy(monkeypatch, sweeps, "_schedule", lambda _, **case: [case["learning_rate"]])

    def metrics(folder, *learning_rates):
        section = {
            "experiments": ["by_step_size"],
            "by_step_size": {"learning_rates": learning_rates},
        }
        (tmp_path / folder).mkdir(exist_ok=True)
        rates.clear()
        (path,) = build(
            tmp_path / folder, ["results/sensing/metrics.csv"], SMOKE, {"sensing": section}
        ).values()
        return path.read_bytes()

    metrics("grown", 0.05, 0.3)
    grown = metrics("grown", 0.05, 0.1, 0.3)
    assert set(rates) == {0.1}
    assert metrics("grown", 0.1) and not rates
    assert grown == metrics("fresh", 0.05, 0.1, 0.3) and set(rates) == {0.05, 0.1, 0.3}


def test_an_image_is_encoded_once_whatever_its_entry_split_and_shard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = np.random.default_rng(0).integers(256, size=(41, 32, 32, 3), dtype=np.uint8)
    for number, image in enumerate(pixels[:40]):
        (folder := tmp_path / "photos" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    shutil.copytree("photos", "more")
    Image.fromarray(pixels[40]).save("more/a/new.png")
    entries = {"one": "photos", "two": "photos", "more": "more"}
    config, _ = load_plans({"datasets": {name: {"folder": at} for name, at in entries.items()}})
    resnet = str(write_tiny_resnet(tmp_path / "resnet"))
    encoded = spy(monkeypatch, FrozenEncoder, "__call__", lambda _, x: x)

    def runs(name, shards=1, rows=None):
        backbone = BackboneSettings(name=resnet, shards=shards)
        corpus = corpus_run(config, name, rows=rows)
        return [*feature_inputs(config, corpus, backbone, ["train", "val", "test"]).values()]

    def features(wanted, forced=False, outdated=False):
        encoded.clear()
        folders = [run.folder for run in wanted]
        again = [wanted[0].inputs["data"].folder] * outdated
        order = Job("all", "all", "all", with_inputs(wanted)).order(folders * forced, again, [])
        run_job(json.loads(json.dumps(order)))
        return np.concatenate([np.load(f"results/store/{each}/features.npy") for each in folders])

    assert len(features(runs("one", rows=4))) == len(encoded) == 12
    assert len(features(runs("two"))) == 40 and len(encoded) == 28
    spared = features(runs("more", shards=2))
    assert len(encoded) == 1
    assert pytest.approx(spared, abs=1e-5) == features(runs("more", shards=2), forced=True)
    assert len(encoded) == 41
    Image.fromarray(255 - pixels[40]).save("more/a/new.png")
    assert len(features(runs("more", shards=2), outdated=True)) == 41 and len(encoded) == 1
    jobs = group_into_jobs(with_inputs([*runs("one"), *runs("two", rows=4)])).values()
    assert [job.stage for job in jobs].count("extract") == 1
