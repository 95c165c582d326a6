"""The plugin file of docs/extending.md, through real Snakemake and both studies."""

import re

import pytest
import torch
import yaml
from offline import planned
from project import ROOT, Project
from sklearn.metrics import brier_score_loss

import biaslab
from biaslab._errors import UserError
from biaslab._plugins import use_plugins
from biaslab.pipeline.config.files import read_config_file
from biaslab.pipeline.config.nested import overlaid

GUIDE = (ROOT / "docs/extending.md").read_text()
FILES = {name: text for text, name in re.findall(r"```\w+\n(# (ideas\.\w+)\n.*?)```", GUIDE, re.S)}
SMOKE = read_config_file(ROOT / "config/smoke.yaml")
TOY = {name: SMOKE[name] for name in ("simplicity", "features")}
FEW = {
    "seeds": [0],
    "simplicity": {"experiments": ["collage"], "checkpoint_every": 30},
    "features": {
        "experiments": ["frozen", "unfrozen", "groups"],
        "frozen": {"learners": ["focal", "orthop"], "objectives": ["vrex", "coral"]},
        "checkpoint_every": 3,
    },
}
IDEAS = overlaid(overlaid(TOY, FEW), yaml.safe_load(FILES["ideas.yaml"]))


@pytest.fixture(autouse=True)
def no_plugins_afterwards():
    yield
    use_plugins([])


@pytest.fixture(scope="module")
def ideas(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("ideas") / "p", ["simplicity", "features"])
    (project.path / "ideas.py").write_text(FILES["ideas.py"])
    (project.path / "ideas.yaml").write_text(yaml.safe_dump(IDEAS))
    tables = ["features/tables/cmnist_025_" + name for name in ("objectives", "groups", "metrics")]
    targets = [f"results/{name}.md" for name in [*tables, "simplicity/tables/methods"]]
    project.snakemake(*targets, configfile="ideas.yaml")
    return project


def test_each_addition_reaches_the_tables_of_both_studies(ideas):
    def table(name):
        return next(ideas.results.glob(f"*/tables/{name}.md")).read_text()

    assert "| Focal loss | OrthoP | iFeAT, unfrozen |" in table("cmnist_025_objectives")
    assert re.search(r"\| CORAL( \| [\d.]+){3} \|", table("cmnist_025_objectives"))
    for title in ("CORAL", "Focal loss", "OrthoP"):
        assert re.search(rf"\| {title} \| none \| \d", table("cmnist_025_groups"))
    for title in ("CORAL", "Focal loss", "GroupDRO"):
        assert re.search(rf"\| Rich \| {title}( \| [\d.]+){{4}} \|", table("methods"))
    for name in ("methods", "cmnist_025_metrics"):
        assert "| AUC | Brier score |" in table(name)


@pytest.mark.parametrize(
    "filters",
    [
        {"experiment": "groups", "method": "focal"},
        {"experiment": "groups", "method": "orthop"},
        {"experiment": "frozen", "method": "orthop", "objective": "coral"},
        {"experiment": "unfrozen", "objective": "coral"},
        {"experiment": "collage", "method": "coral"},
    ],
)
def test_the_stored_model_gives_the_plugins_metric(ideas, filters):
    run = biaslab.open_results(ideas.results).run(**filters)
    model, rows, frame = run.model(), run.data("test"), run.frame()
    is_cnn = any(isinstance(each, torch.nn.Conv2d) for each in model.modules())
    assert is_cnn == (filters["experiment"] != "collage")
    with torch.no_grad():
        logits = model(rows.x)
    chances = logits.softmax(1)[:, 1] if is_cnn else logits[:, 0].sigmoid()
    reported = frame[frame["metric"] == "brier"]
    for name in {"objective", "rule"} & set(frame):
        wanted = filters.get(name) or ("worst_group" if "objective" not in filters else "shifted")
        reported = reported[reported[name] == wanted]
    expected = 2 * brier_score_loss(rows.y, chances.double())
    assert reported["value"].item() == pytest.approx(expected, rel=1e-3)


def test_a_plugins_run_can_be_reproduced(ideas):
    key = ideas.stored("features/train/groups-coral-*").name[-16:]
    ideas.biaslab("reproduce", key)


def keys(overlay):
    runs = [run for plan in planned(overlay).values() for run in plan.runs]
    return {run.name: run.key for run in runs if run.stage == "train"}


def test_an_edit_to_any_local_module_reruns_what_uses_it_and_nothing_else(tmp_path, monkeypatch):
    from biaslab.pipeline.plan import code

    monkeypatch.chdir(tmp_path)
    files = {
        "lab/__init__.py": "SCALE = 1\n",
        "lab/inner/__init__.py": "",
        "lab/inner/mine.py": "import beside\nfrom biaslab.extend import penalty\n"
        "from ..maths import f\n@penalty\ndef mine(batch):\n    return f(batch)\n",
        "lab/maths.py": "f = abs\n",
        "lab/unused.py": "",
        "beside.py": "import json\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text)
    small = {"seeds": [0], "simplicity": {"experiments": ["ifm"]}}
    overlay = overlaid(
        small, {"plugins": "lab/inner/mine.py", "simplicity": {"ifm": {"methods": ["mine"]}}}
    )
    before = keys(overlay)
    assert before.items() - keys(small).items() == {
        item for item in before.items() if "mine" in item[0]
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text + "MORE = 2\n")
        for function in vars(code).values():
            getattr(function, "cache_clear", lambda: None)()
        now = keys(overlay)
        changed = {run for run, key in now.items() if key != before[run]}
        assert changed == (set() if "unused" in name else {"ifm mine rich margin=1.5 seed=0"}), name
        before = now


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("absent.py", None, "absent.py is no Python file or package here"),
        ("json.py", "", "cannot import json.py as json. Give it a name"),
        ("my ideas.py", "", "Give it a name of letters"),
        ("broken.py", "x = 1\ny = x / 0\n", "broken.py, line 2: ZeroDivisionError"),
        ("unfinished.py", "def f(:\n", r"unfinished.py: SyntaxError: .* line 1"),
        ("twin.py", "import biaslab.extend as e\n@e.penalty\ndef vrex(b): ...", "vrex is taken"),
    ],
)
def test_a_bad_plugin_is_named(name, text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        planned({"plugins": [name]})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"digits": {"rich": {"methods": ["group_dro"]}}}, "group_dro needs group labels"),
        ({"digits": {"lazy": {"methods": ["vrex"]}}}, "vrex compares environments"),
        ({"real_data": {"mnist": {"rich": {"methods": ["rwg"]}}}}, "rich.methods: rwg needs"),
        ({"training": {"sets_per_batch": 1}}, "plain digits have no environments"),
    ],
)
def test_a_pairing_that_cannot_work_in_simplicity_is_refused_as_it_is_planned(settings, message):
    with pytest.raises(UserError, match=message):
        planned({"simplicity": settings})
