import re

import pytest
from pydantic import BaseModel

from biaslab._errors import UserError
from biaslab.cli.run import snakemake_arguments
from biaslab.pipeline.config.files import read_config_file
from biaslab.pipeline.config.loading import load_config
from biaslab.pipeline.paths import WORKFLOW
from biaslab.studies.registry import load_studies

STUDIES = load_studies()


def load(settings=None):
    overlay = {}
    for key, value in (settings or {}).items():
        *sections, name = key.split(".")
        node = overlay
        for section in sections:
            node = node.setdefault(section, {})
        node[name] = value
    return load_config(overlay, {name: study.settings for name, study in STUDIES.items()})


def keys(settings=None, stage="train", study="simplicity"):
    runs = STUDIES[study].plan(load(settings)).runs
    return {run.name: run.key for run in runs if run.stage == stage}


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("sedes", [0], ["sedes is not a known key", "mean seeds?", "Allowed here: seeds, device"]),
        ("simplicity.ifm.stpes", 1, ["simplicity.ifm.stpes is not", "mean simplicity.ifm.steps?"]),
        ("simplicity.seeds", [0], ["mean seeds?"]),
        ("warmup", 0, ["mean simplicity.sgd.warmup?"]),
        ("device", "cdua", ["device cannot be 'cdua'", "mean cuda?", "auto, cpu, cuda"]),
        ("seeds", 3, ["seeds cannot be 3", "a list"]),
        ("seeds", [], ["1 or more"]),
        ("seeds", [1, 1], ["different values"]),
        ("seeds", [0, -1], ["seeds[1] cannot be -1", "at least 0"]),
        ("seeds", [True], ["seeds[0] cannot be True", "whole number"]),
        ("device", "gpu", ["mean cuda?"]),
        ("tracking_uri", "sqlit:///x.db", ["tracking_uri: ", "mean sqlite:///x.db?"]),
        ("tracking_uri", "runs.db", ["mean sqlite:///runs.db?"]),
        ("tracking_uri", "127.0.0.1:5000", ["mean http://127.0.0.1:5000?"]),
        (
            "simplicity.slabs.sets",
            dict.fromkeys(["lms5", "noisy_lms5", "ms57"]),
            ["no set is left"],
        ),
        ("tracking_uri", 5, ["text, or null"]),
        ("simplicity", "yes", ["a section with the keys experiments"]),
        ("simplicity.experiments", ["digit"], ["experiments[0]", "mean digits?"]),
        ("simplicity.ifm.steps", 1.5, ["simplicity.ifm.steps cannot be 1.5", "whole number"]),
        ("simplicity.ifm.margin", "nan", ["a number, above 0"]),
        ("simplicity.sgd.momentum", 1, ["at least 0, below 1"]),
        ("simplicity.ifm.rank", "atuo", ["at least 1, or auto"]),
        ("simplicity.ifm.rank", 20, ["simplicity.ifm.rank: 20", "1 to 19"]),
        ("simplicity.ifm.tolerance", 2, ["below 1, or null"]),
        ("simplicity.digits.rich.width", 5, ["simplicity.digits.rich.rank", "1 to 5"]),
        ("simplicity.digits.lazy.methods", ["dbat"], ["digits.lazy.methods: dbat needs"]),
        ("simplicity.collage.hard", [4], ["2 different values"]),
        ("simplicity.collage.pool", 3, ["1, 2, 4, 7"]),
        ("backend", "troch", ["mean torch?", "auto, compiled, torch"]),
        ("sensing.heterogeneity", -1, ["sensing.heterogeneity cannot be -1", "at least 0"]),
        ("sensing.dimension", 8, ["sensing.dimension: 8", "higher_rank", "at least 10"]),
        ("sensing.spurious_rank", 5, ["sensing.fixed_data.dimension: 5", "at least 6"]),
        ("sharpness.samples", 11, ["sharpness.samples: ", "linearly independent", "2 to 10"]),
        ("sharpness.activation", "relu", ["sharpness.activation: ", "smooth"]),
        ("sharpness.many_samples.width", 2, ["many_samples.teachers: ", "1 to 2"]),
        ("momentum.momentum", 1, ["at least 0, below 1"]),
        ("momentum.samples", 100, ["momentum.samples: 100", "1 to 99"]),
        ("simplicity.slabs.sets.lms5.nosie", 0, ["mean simplicity.slabs.sets.lms5.noise?"]),
    ],
)
def test_a_bad_setting_gets_one_line_with_the_key_and_the_fix(key, value, expected):
    with pytest.raises(UserError) as caught:
        load({key: value})
    _, line, _ = str(caught.value).splitlines()
    for part in expected:
        assert part in line


def test_an_overlay_replaces_only_what_it_names():
    config, defaults = load({"simplicity.digits.rich.steps": 7}), load()
    assert config.simplicity.digits.rich.steps == 7
    assert config.simplicity.digits.rich.width == defaults.simplicity.digits.rich.width
    assert config.simplicity.digits.lazy == defaults.simplicity.digits.lazy
    assert load({"simplicity": None}).model_dump() == defaults.model_dump()


def test_null_drops_a_named_set():
    config = load({"simplicity.slabs.sets": {"ms57": None, "lms5": "null"}})
    assert list(config.simplicity.slabs.sets) == ["noisy_lms5"]


def test_reordered_methods_redraw_figures_and_retrain_nothing():
    reordered = {"simplicity.ifm.methods": ["orthop", "independent"]}
    assert keys(reordered) == keys()
    assert keys(reordered, "figure")["ifm_robustness"] != keys(stage="figure")["ifm_robustness"]


def test_the_documented_example_settings_are_valid():
    pages = ["README.md", "config/README.md", "workflow/biaslab/cli/main.py"]
    for page in pages:
        examples = re.findall(r"(simplicity\.[\w.]+)=(\S+)", (WORKFLOW / page).read_text())
        assert examples
        assert keys(dict(examples)) != keys()


def test_values_that_arrive_as_text_give_the_same_keys():
    text = {
        "seeds": ["4", "3", "2", "1", "0"],
        "simplicity.ifm.learning_rate": "10",
        "simplicity.ifm.weight_decay": "1e-4",
        "simplicity.ifm.rank": "1",
        "simplicity.collage.pool": "2",
    }
    assert keys(text) == keys()
    assert load({"simplicity.ifm.tolerance": "null"}).simplicity.ifm.tolerance is None


@pytest.mark.parametrize(
    ("settings", "retrained"),
    [
        ({"seeds": [0, 1, 2, 3, 4, 5]}, r"seed=5$"),
        ({"simplicity.methods.divdis.diversity": 1}, r"divdis"),
        ({"simplicity.digits.rich.members": 3}, r"^digits (orthop|independent) rich"),
        ({"simplicity.digits.rich.rank": 12}, r"^digits orthop rich"),
        ({"simplicity.ifm.control_margin": 0.1}, r"ifm_control"),
        ({"simplicity.subspace.refine_steps": 5}, r"^digits orthop lazy"),
        ({"simplicity.corruptions.blur": [3], "simplicity.subspace.pairs": 9}, r"^$"),
        ({"tracking_uri": "sqlite:///other.db", "data_dir": "elsewhere"}, r"^$"),
        ({"device": "cpu"}, r"."),
    ],
)
def test_a_setting_changes_the_keys_of_exactly_the_runs_that_use_it(settings, retrained):
    before, after = keys(), keys(settings)
    changed = {name for name, key in after.items() if before.get(name) != key}
    assert changed == {name for name in after if re.search(retrained, name)}


@pytest.mark.parametrize(
    ("study", "settings", "retrained"),
    [
        ("sensing", {"sensing.heterogeneity": 3}, r"^(?!phase|small_batch|by_heterogeneity)"),
        ("sensing", {"sensing.phase.duration": 3}, r"^phase"),
        ("sensing", {"sensing.sampler": "explicit"}, r"_sgd"),
        ("sensing", {"backend": "torch"}, r"."),
        ("sharpness", {"sharpness.radius": 0.2}, r"^(collapse|activations) sam"),
        ("sharpness", {"backend": "torch"}, r"."),
        ("sharpness", {"device": "cuda"}, r"."),
        ("sharpness", {"device": "cuda", "backend": "compiled"}, r"^$"),
        ("momentum", {"momentum.batch_size": 2}, r" sgd "),
        ("momentum", {"momentum.escape.steps": 9}, r"^escape"),
    ],
)
def test_the_same_holds_for_the_studies_of_dynamics(study, settings, retrained):
    before, after = keys(study=study), keys(settings, study=study)
    # The networks on digits follow `device`, and none of the studies' other keys.
    for name in [name for name in after if name.startswith(("coloured_digits", "deep_network"))]:
        assert (before[name] != after.pop(name)) == ("device" in settings)
    changed = {name for name, key in after.items() if before[name] != key}
    assert changed == {name for name in after if re.search(retrained, name)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seeds: [0]\ndevice: cpu\nseeds: [1]\n", "sets seeds twice, on lines 1 and 3"),
        (b"simplicity:\n\tdata_seed: 1\n", "not valid YAML at line 2"),
        (b"seeds = [0]\n", "must hold `key: value` lines"),
        (b"# caf\xe9\nseeds: [0]\n", "Save it as UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "my.yaml").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_config_file(tmp_path / "my.yaml")


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    (tmp_path / "my.yaml").write_bytes(b"\xef\xbb\xbfseeds: [0]  \r\n\r\ndevice: cpu\r\n")
    assert read_config_file(tmp_path / "my.yaml") == {"seeds": [0], "device": "cpu"}


def test_a_file_that_is_all_comments_changes_nothing(tmp_path):
    (tmp_path / "my.yaml").write_text("# seeds: [0]\n")
    assert snakemake_arguments(["--configfile", str(tmp_path / "my.yaml")]) == []


def test_the_command_nests_dotted_keys_and_keeps_targets_apart():
    arguments = ["--config", "device=cpu", "simplicity", "-n", "--config=simplicity.ifm.rank=2"]
    assert snakemake_arguments(arguments) == [
        *["simplicity", "-n", "--config", "device=cpu"],
        'simplicity={"ifm": {"rank": "2"}}',
    ]
    with pytest.raises(UserError, match="KEY=VALUE"):
        snakemake_arguments(["--config", "seeds=[0,", "1]"])


def test_the_config_readme_names_every_key():
    def names(model):
        for name, value in model:
            yield name
            for child in value.values() if isinstance(value, dict) else [value]:
                if isinstance(child, BaseModel):
                    yield from names(child)

    readme = (WORKFLOW / "config" / "README.md").read_text()
    # A section may be described on a page that it links to.
    pages = {"results/simplicity", *re.findall(r"\.\./docs/([\w/-]+)\.md", readme)}
    text = readme + "".join((WORKFLOW / "docs" / f"{page}.md").read_text() for page in pages)
    best = {"settings": {"simplicity.ifm.width": [9]}, "best": {"metric": "val_accuracy"}}
    config = load({"datasets.mnist": {}, "search.widths": best})
    assert {name for name in names(config) if not re.search(rf"[`.]{name}[`.]", text)} == set()
