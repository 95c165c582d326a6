"""Feature extraction, called as a job calls it, and the plans that lead to it."""

import shutil

import numpy as np
import pytest
import torch
from devices import CountWaits
from PIL import Image
from tiny_backbones import write_tiny_resnet, write_tiny_text_encoder, write_tiny_vit

from benchmarks import extraction
from benchmarks.case import Disagreement
from biaslab._errors import UserError
from biaslab.data._corpus_files import save_corpus
from biaslab.data._inputs import ImageFiles
from biaslab.data.corpus import Corpus, Examples
from biaslab.models.pretrained.backbone import backbone_inputs, load_backbone
from biaslab.models.pretrained.frozen import FrozenEncoder
from biaslab.pipeline.config.loading import load_config
from biaslab.pipeline.task import Input, Task
from biaslab.studies.registry import load_studies
from biaslab.studies.shared.backbones import download
from biaslab.studies.shared.backbones.config import BackboneSettings
from biaslab.studies.shared.backbones.extract import append_batches, extract
from biaslab.studies.shared.backbones.planning import feature_inputs
from biaslab.studies.shared.backbones.stored import open_backbone, open_features
from biaslab.studies.shared.corpora.planning import corpus_run
from biaslab.studies.shared.corpora.stored import ROOT
from biaslab.studies.simplicity.real_stored import planted_share

pytest.importorskip("transformers")

STUDIES = load_studies()
PIXELS = np.random.default_rng(0).integers(256, size=(7, 8, 4, 3), dtype=np.uint8)
IMAGES = [Image.fromarray(pixels) for pixels in PIXELS]
TEXTS = ["good", "the film is bad", "", "not a film"]


def configured(**real_data):
    sections = {name: study.settings for name, study in STUDIES.items()}
    return load_config({"simplicity": {"real_data": real_data}}, sections)


def planned(backbone, **view):
    config = configured()
    settings = backbone and BackboneSettings.model_validate(backbone)
    return feature_inputs(config, corpus_run(config, "cifar10"), settings, ["test"], **view)


def stored_corpus(folder, items, simple_box=None):
    kind = "text" if items is TEXTS else "image"
    save_corpus(Corpus(kind, {"test": Examples(items, np.zeros(len(items), int))}, ()), folder)
    notes = {"kind": kind, "splits": ["test"], "simple_box": simple_box, "image_shape": (8, 4)}
    return Input(folder, {"notes": notes, "spec": {"name": "toy"}})


def extracted(data, backbone=None, **view):
    shards = {}
    for role, run in planned(backbone, **view).items():
        draft = data.folder / f"{run.key}.draft"
        draft.mkdir()
        extract(Task(draft, {**run.params, **run.spec["places"]}, {"data": data}, {}))
        shards[role] = Input(draft, {})
    rows = open_features(Task(data.folder, {}, shards, {}), "test", **view)
    return rows.batch(np.arange(len(rows)))


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    return write_tiny_resnet(tmp_path_factory.mktemp("resnet"))


@pytest.mark.parametrize("items", [IMAGES, TEXTS])
def test_shards_end_to_end_are_the_backbones_features(tmp_path, resnet, items):
    folder = write_tiny_text_encoder(tmp_path / "model") if items is TEXTS else resnet
    model = load_backbone(folder).requires_grad_(False)
    expected = model(backbone_inputs(model, items).batch(np.arange(len(items))))
    for shards in (2, 5):
        backbone = {"name": str(folder), "shards": shards, "batch_size": 2}
        torch.testing.assert_close(extracted(stored_corpus(tmp_path, items), backbone), expected)


def test_the_benchmark_holds_extraction_to_plain_transformers(resnet, monkeypatch):
    extraction.case_for(resnet, "cpu").check()
    monkeypatch.setattr(
        "biaslab.models.pretrained.frozen.fuse_conv_bn_eval", lambda layer, norm: layer
    )
    with pytest.raises(Disagreement):
        extraction.case_for(resnet, "cpu").check()


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("write", [write_tiny_resnet, write_tiny_vit, write_tiny_text_encoder])
def test_a_batch_is_encoded_on_the_device(tmp_path, write, device):
    model = load_backbone(write(tmp_path))
    items = TEXTS if model.kind == "text" else IMAGES
    x = backbone_inputs(model, items).batch(np.arange(len(items)))
    expected, encoder = model(x).detach(), FrozenEncoder(model, device)
    with CountWaits():
        found = encoder(x)
    assert (found.device.type, found.shape) == (device, expected.shape)
    assert found.is_meta or torch.allclose(found.cpu(), expected, atol=1e-2)


def test_pixels_with_noise_and_with_a_shuffled_half(tmp_path):
    data = stored_corpus(tmp_path, IMAGES, simple_box=(0, 0, 4, 4))
    clean = extracted(data).view(7, 3, 8, 4)
    np.testing.assert_allclose(clean, PIXELS.transpose(0, 3, 1, 2) / 255, rtol=1e-6)
    assert (extracted(data, noise=0.5).view_as(clean) - clean).std() == pytest.approx(0.5, rel=0.1)
    shuffled = extracted(data, shuffled=True).view_as(clean)
    assert torch.equal(shuffled[:, :, 4:], clean[:, :, 4:]) and not torch.equal(shuffled, clean)
    assert sorted(shuffled[:, :, :4].tolist()) == sorted(clean[:, :, :4].tolist())
    # Pixel 0 is in the top half of the first channel, and pixel 16 in its bottom half.
    basis = 0.6 * torch.eye(96)[:, :1] + 0.8 * torch.eye(96)[:, 16:17]
    assert planted_share(Task(tmp_path, {}, {"data": data}, {}), basis) == pytest.approx(0.36)


def test_noise_on_images_does_not_depend_on_the_shards(tmp_path, resnet):
    data = stored_corpus(tmp_path, IMAGES)
    one, three = (extracted(data, {"name": str(resnet), "shards": n}, noise=0.3) for n in (1, 3))
    torch.testing.assert_close(one, three)
    assert not torch.allclose(one, extracted(data, str(resnet)), atol=1e-2)


@pytest.mark.parametrize(("size", "first"), [(0, 0), (50, 0), (128 + 8 * 4 + 3, 3), (128 + 80, 10)])
def test_an_interrupted_shard_carries_on_from_its_last_whole_batch(tmp_path, size, first):
    values, asked = np.arange(20, dtype=np.float32).reshape(10, 2), []

    def compute(rows):
        asked.extend(rows)
        return values[rows]

    path = tmp_path / "features.npy"
    np.save(path, values)
    whole = path.read_bytes()
    path.write_bytes(whole[:size])
    append_batches(path, compute, np.arange(10), 2, 3)
    assert asked == list(range(first, 10))
    assert path.read_bytes() == whole


def test_a_twin_job_that_no_lock_kept_out_corrupts_nothing(tmp_path):
    values, path = np.arange(20, dtype=np.float32).reshape(10, 2), tmp_path / "x.npy"

    def overtaken(rows):
        if rows[0] == 3:
            append_batches(path, values.__getitem__, np.arange(10), 2, 3)
        return values[rows]

    append_batches(path, overtaken, np.arange(10), 2, 3)
    np.save(tmp_path / "expected.npy", values)
    assert path.read_bytes() == (tmp_path / "expected.npy").read_bytes()


def test_inputs_that_give_no_features_say_why(tmp_path):
    (tmp_path / "broken.jpg").write_text("<html>")
    files = stored_corpus(tmp_path / "files", ImageFiles(tmp_path, ["broken.jpg"]))
    (files.folder / ROOT).parent.mkdir()
    (files.folder / ROOT).write_text(str(tmp_path))
    with pytest.raises(UserError, match=r"broken\.jpg cannot be read"):
        extracted(files)
    with pytest.raises(UserError, match="toy has no planted feature"):
        extracted(stored_corpus(tmp_path / "plain", IMAGES), shuffled=True)
    with pytest.raises(UserError, match="toy holds texts"):
        extracted(stored_corpus(tmp_path / "texts", TEXTS))


def test_a_local_folder_is_keyed_by_its_model_and_not_by_its_place(tmp_path, resnet):
    def folders(path):
        return [run.folder for run in planned(str(path)).values()]

    moved = shutil.copytree(resnet, tmp_path / "é moved")
    (moved / "README.md").write_text("Ours.")
    assert folders(moved) == folders(resnet)
    assert folders(write_tiny_resnet(moved, seed=1)) != folders(resnet)
    assert folders(tmp_path / "not there yet") != folders(resnet)


def test_a_hub_model_is_copied_by_the_download_stage_and_loads_from_there(
    tmp_path, resnet, monkeypatch
):
    (run,) = planned("owner/model").values()
    fetch = run.inputs["backbone"]
    assert fetch.stage == "download"
    snapshot, stored = shutil.copytree(resnet, tmp_path / "snapshot"), tmp_path / "stored"
    (snapshot / "pytorch_model.bin").write_text("A pickle.")
    stored.mkdir()
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **options: snapshot)
    download.download(Task(stored, fetch.params, {}, {}))
    shutil.rmtree(snapshot)
    assert {path.name for path in stored.iterdir()} == {path.name for path in resnet.iterdir()}
    assert (
        open_backbone(Task(tmp_path, run.params, {"backbone": Input(stored, {})}, {})).width == 16
    )


def test_experiments_share_features_and_training_gets_none_of_the_test_split():
    entry = {"dataset": "imagenette", "backbone": {"name": "owner/model", "shards": 3}}
    config = configured(one=entry, two=entry | {"image_noise": [0.1]})
    runs = STUDIES["simplicity"].plan(config).runs
    shards = [run for run in runs if run.stage == "extract"]
    assert len(shards) == 3 * 4 and len({run.job for run in shards}) == 3
    trained_on = {
        source.params["view"]["split"]
        for run in runs
        for source in run.inputs.values()
        if run.stage == "train" and source.stage == "extract"
    }
    assert trained_on == {"train", "val"}


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"digits": {}}, "uses that name"),
        ({"imagenete": {}}, "real_data.imagenete.dataset.*mean imagenette"),
        ({"amazon": {}}, "holds texts, which have no pixels"),
        ({"cifar10": {"image_noise": [0.1]}}, "Use feature_noise"),
        ({"cifar10": {"rich": None, "lazy": None}}, "nothing trains"),
        ({"cifar10": {"rich": {"methods": ["divdis"]}}}, "`shuffled` is false"),
    ],
)
def test_a_bad_entry_is_refused_before_anything_runs(entries, message):
    with pytest.raises(UserError, match=message):
        STUDIES["simplicity"].plan(configured(**entries))
