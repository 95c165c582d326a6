"""The page, from records that the tests make."""

import base64
import json
import re
from html import unescape
from pathlib import Path

import pandas as pd
import pytest
import yaml
from offline import planned

from biaslab._registry import METHODS
from biaslab.pipeline.config.loading import load_config
from biaslab.pipeline.paths import PACKAGE
from biaslab.pipeline.plan.spec import Overview, Plan, Run
from biaslab.pipeline.plan.targets import page_run
from biaslab.pipeline.task import Input, Task
from biaslab.report.page.glossary import Glossary
from biaslab.report.page.render import write_page
from biaslab.report.tables import save_table
from biaslab.studies.registry import load_studies

ROOT = Path(__file__).parents[2]
GLOSSARY = (PACKAGE / "report/page/parts/glossary.md").read_text(encoding="utf-8")
OVERVIEW = Overview(question="Does it?", findings={"key": ("It does.", "It does not.")})


def config_of(overlay):
    return load_config(overlay, {name: each.settings for name, each in load_studies().items()})


def page(folder, verdict="holds", overview=OVERVIEW, text="A table.", overlay=None):
    """Of a study with one table, and a claims.json that has no origin and no evidence."""

    def run(name, exports):
        return Run(
            study="toy",
            stage="report",
            name=name,
            job="a",
            entry="biaslab._errors:a",
            exports=exports,
            params={"name": name},
        )

    runs = [run("claims", {}), run("sizes", {"sizes.tex": "toy/tables/sizes.tex"})]
    task = Task(folder, {"name": "sizes"}, {}, {})
    save_table(task, pd.DataFrame({text: [text], "n": [1]}), 1, text)
    claim = {"claim": "key", "statement": text, "rule": "x < 1", "verdict": verdict}
    (folder / "claims.json").write_text(
        json.dumps([claim | dict.fromkeys(["value", "low", "high"], 0.5)])
    )
    facts = {"git_commit": None, "device": "cpu", "versions": {}}
    inputs = {
        "toy/0": Input(
            folder, {"spec": runs[0].spec, "files": ["claims.json"], "notes": {}, **facts}
        ),
        "toy/1": Input(folder, {"spec": runs[1].spec, "files": [], "notes": task.notes, **facts}),
    }
    plans = {"toy": Plan("A toy", {}, runs, overview=overview)}
    params = page_run(config_of(overlay or {}), plans, [("toy", runs)]).params
    write_page(Task(folder, json.loads(json.dumps(params)), inputs, {}))
    return (folder / "report.html").read_text(encoding="utf-8")


def finding(html):
    return re.search(r'<p class="finding">\s*(.*?)&nbsp;', html)[1]


@pytest.mark.parametrize(
    ("verdict", "said"),
    [("holds", "It does."), ("fails", "It does not."), ("inconclusive", "Not settled: It does.")],
)
def test_the_finding_follows_the_verdict(tmp_path, verdict, said):
    assert finding(page(tmp_path, verdict)) == said


def test_a_study_with_no_overview_opens_with_its_title_and_first_claim(tmp_path):
    html = page(tmp_path, "fails", overview=None, text="Bigger is better.")
    assert "<h3>A toy</h3>" in html and finding(html) == "Not so: Bigger is better."


def test_text_stays_text_beside_a_term(tmp_path):
    html = page(tmp_path, overview=None, text='<img src=x> ERM "&amp;')
    assert "<img" not in html and html.count("&lt;img src=x&gt; <button") == 3
    assert 'ERM "&amp;' in unescape(html)


@pytest.mark.parametrize(
    "overlay",
    [
        {"seeds": ["7"], "name": "mine", "sensing": {"heterogeneity": "0"}},
        yaml.safe_load((ROOT / "config/smoke.yaml").read_text()),
        {
            "compare": {
                "rotated_digits": None,
                "c": {"dataset": "rotated_digits", "methods": {"erm": {}}},
            }
        },
    ],
)
def test_a_rebuild_command_comes_with_a_file_that_gives_the_same_config(tmp_path, overlay):
    html = page(tmp_path, overlay=overlay | {"tracking_uri": "https://ada:secret@127.0.0.1"})
    home = Path("results", overlay.get("name", ""))
    assert f"biaslab run {home}/toy/tables/sizes.tex --configfile changes.yaml" in html
    saved = base64.b64decode(re.search(r'base64,([^"]+)" download="changes.yaml"', html)[1])
    assert config_of(yaml.safe_load(saved)).shareable() == config_of(overlay).shareable()
    assert b"secret" not in saved


def test_the_default_config_needs_no_file(tmp_path):
    html = page(tmp_path, overlay={"seeds": [*"01234"], "live_after": 5})
    assert "biaslab run results/toy/tables/sizes.tex<" in html and "changes.yaml" not in html


def test_a_term_is_explained_once_in_a_passage_and_a_symbol_only_in_its_study():
    glossary, text = Glossary(GLOSSARY), "P⊥-pC of OrthoP, P-pC and OrthoP, ERMs, IB-ERM, M, P."

    def marked(study):
        return re.findall(r">([^<]+)</button>", glossary.passage(study)(text))

    assert marked("simplicity") == ["P⊥-pC", "OrthoP", "P-pC", "IB-ERM", "P"]
    assert marked("sensing") == ["P⊥-pC", "OrthoP", "P-pC", "IB-ERM", "M"]
    assert ">V-REx<" in glossary.passage("features").others({"vrex", "0.5"})[0]


def test_the_glossary_has_every_method():
    passage = Glossary(GLOSSARY).passage
    lacking = {name for name, each in METHODS.items() if "<button" not in passage("")(each.title)}
    assert lacking <= {"independent", "more_decay", "noise_augmentation"}


def test_each_studys_key_figure_is_drawn_by_default():
    for plan in planned().values():
        if not plan.compares:
            assert set(plan.overview.figures) <= {run.name for run in plan.outputs}
