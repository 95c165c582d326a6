"""A run replaces only what biaslab wrote, through real Snakemake."""

import re
import shutil

from drills import UNTRACKED, totals

REFUSAL = "This run would replace what biaslab did not write"


def named_in(said):
    assert said.count(REFUSAL) == 1 and "Traceback" not in said
    return re.search(r"edited since: (.*)\. Move that away", said)[1].split(", ")


def test_a_users_own_results_are_untouched_and_block_only_what_clashes(drill):
    clashing = ["logs/drill/train/a.log", "report.html", "store/configs.json"]
    others = ["features/metrics.csv", "drill/mine.csv", "logs/mine.log", "store/a/b/c/d.csv"]
    for name in clashing + others:
        (drill.results / name).parent.mkdir(parents=True, exist_ok=True)
        (drill.results / name).write_text("mine")
    (link := drill.results / "drill/totals.csv").symlink_to("nowhere")
    said = drill.snakemake(*UNTRACKED, "--forceall", ok=False)
    assert named_in(said) == [f"results/{name}" for name in ["drill/totals.csv", *clashing]]
    assert link.is_symlink() and not drill.record_times()
    assert {(drill.results / name).read_text() for name in clashing} == {"mine"}

    for name in ["drill/totals.csv", clashing[0], clashing[2]]:
        (drill.results / name).unlink()
    drill.snakemake("results/drill/totals.csv", config={"drill": {"jobs": ["a"]}})
    assert drill.totals == totals("a")
    assert {(drill.results / name).read_text() for name in [*others, "report.html"]} == {"mine"}


def test_an_edit_is_kept_and_an_export_is_ours_without_the_bookkeeping(drilled):
    shutil.rmtree(drilled.results / ".pipeline")
    (drilled.results / "drill/totals.csv").write_text("edited")
    fewer = {"seeds": [0], "drill": {"jobs": ["a"]}}
    said = drilled.snakemake(*UNTRACKED, config=fewer, ok=False)
    assert named_in(said) == ["results/drill/totals.csv"]
    assert drilled.totals == "edited"


def test_an_export_is_ours_without_the_store_but_not_once_edited_during_the_run(drilled):
    shutil.rmtree(drilled.results / "store")
    (drilled.path / "small.yaml").write_text("seeds: [7]\ndrill: {jobs: [a]}\n")
    drilled.control("a.7.hold").touch()
    with drilled.running(*UNTRACKED) as run:
        drilled.await_start("a", 7)
        (drilled.results / "drill/totals.csv").write_text("edited")
        drilled.control("a.7.hold").unlink()
        assert run.wait() == 1
    assert "results/drill/totals.csv is not as biaslab wrote it" in run.said()
    assert drilled.totals == "edited"
    assert "over seeds 7," in (drilled.results / "report.html").read_text()
