"""Data sets, shared runs, parts and a search, in two toy studies through real Snakemake."""

import os
import re
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest
import yaml
from mlflow import MlflowClient
from PIL import Image
from project import Project
from servers import write_digits

pytestmark = pytest.mark.slow

# The last of the two studies' sets has no data.
TARGETS = ("one", "two_photos")


def write_photos(folder):
    """Ten one-pixel images, whose red values are 0 to 9."""
    folder.mkdir()
    for red in range(10):
        Image.new("RGB", (1, 1), (red, 0, 0)).save(folder / f"{red}.bmp")
    (folder / "list.csv").write_text("file,y\n" + "".join(f"{i}.bmp,{i % 2}\n" for i in range(10)))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A dry run with no data, and then a build that downloads past an unwritable data_dir."""
    top = tmp_path_factory.mktemp("shared")
    project = Project.create(top / "project", studies=())
    project.add_toy("one")
    project.add_toy("two")
    write_digits(top / "served")
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=top / "served")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        short = {"resources": {"runtime": 5}}
        config = {
            "seeds": [0, 1],
            "datasets": {
                "mnist": {"mirrors": f"http://127.0.0.1:{server.server_port}", "verify": False},
                "photos": {"table": "é photos/list.csv", "image": "file", "label": "y"},
                "absent": {"table": "absent.csv", "text": "text", "label": "y", **short},
            },
            "one": {"datasets": ["mnist", "photos"]},
            "two": {"datasets": ["photos", "absent"]},
            "search": {
                "guesses": {
                    "settings": {"one.guess": [1, 2, 3]},
                    "best": {"metric": "val_error", "goal": "min"},
                }
            },
        }
        (project.path / "small.yaml").write_text(yaml.safe_dump(config))
        dry_run = project.snakemake("--dry-run", "--cores", "2")
        wrote = project.results.exists()
        write_photos(project.path / "é photos")
        if os.geteuid():
            (project.path / "data").mkdir(mode=0o555)
        else:  # Permissions do not bind root.
            (project.path / "data").touch()
        output = project.snakemake(*TARGETS, "--cores", "2")
        server.shutdown()
    return SimpleNamespace(
        project=project, dry_run=dry_run, wrote=wrote, output=output, requests=requests
    )


@pytest.fixture
def toy(first, tmp_path):
    return first.project.copy_to(tmp_path / "copy")


def red(project, name="metrics", study="one"):
    rows = project.table(name, study).query("metric == 'red' and seed == 0")
    return dict(zip(rows["experiment"], rows["value"], strict=True))


def test_a_dry_run_needs_no_data_and_shows_each_jobs_resources(first):
    assert not first.wrote
    needs = dict(re.findall(r"(\w+ \w+): 1 of 1 runs to compute, .* \((.*)\)", first.dry_run))
    assert needs["extract_shared photos"] == "threads=2, mem_mb=1234, runtime=60"
    assert needs["generate_shared absent"] == "threads=1, mem_mb=8000, runtime=5"


def test_a_download_is_visible_and_made_once_where_it_can_be_written(first):
    assert len(first.requests) == len(set(first.requests)) == 4
    assert (
        "Downloading file 'train-images-idx3-ubyte.gz'" in first.output and "100%" in first.output
    )
    assert len(list(first.project.results.glob("downloads/mnist/*.gz"))) == 4


def test_two_studies_share_one_job_and_a_part_builds_only_itself(first):
    project = first.project
    assert first.output.count("extract_shared photos: 1 of 1") == 1
    assert red(project) == {"mnist": 30 * 784, "photos": 45}
    assert red(project, "metrics_photos", "two") == {"photos": 45}
    assert [path.name for path in (project.results / "two").iterdir()] == ["metrics_photos.csv"]
    assert "Your data set photos." in (project.results / "report.html").read_text()
    assert "with 2 threads" in (project.results / "logs/shared/extract/photos.log").read_text()


def test_the_run_after_a_download_does_nothing(first):
    assert "Nothing to be done" in first.project.snakemake(*TARGETS)


def test_a_search_is_tidy_shares_runs_and_picks_on_validation_scores(first):
    table = first.project.table("search", "one")
    assert list(table)[:5] == ["search", "point", "one.guess", "experiment", "method"]
    errors = table.query("metric == 'test_error'")
    assert len(errors) == 3 * 2 * 2
    assert (errors["value"] == 3 - errors["one.guess"]).all()
    assert (table["best"] == (table["one.guess"] == 2)).all()
    assert set(first.project.table("metrics", "one").query("metric == 'val_error'")["value"]) == {1}
    # The first point is the config itself.
    assert len(list(first.project.results.glob("store/one/evaluate/*"))) == 3 * 2 * 2


def test_mlflow_tells_points_apart_and_holds_only_the_part_that_was_built(first):
    client = MlflowClient(f"sqlite:///{first.project.results / 'mlflow.db'}")

    def runs(study):
        experiment = client.get_experiment_by_name(study).experiment_id
        return {run.info.run_name: run for run in client.search_runs([experiment])}

    one = runs("one")
    assert {name for name in one if name.startswith("photos guess seed=1")} == {
        f"photos guess seed=1{point}" for point in ("", " [guesses 2]", " [guesses 3]")
    }
    parent = one["photos guess seed=1 [guesses 3]"].data.tags["mlflow.parentRunId"]
    assert client.get_run(parent).data.params["one.guess"] == "3.0"
    assert {name.split()[0] for name in runs("two")} == {"data", "photos"}


def test_a_better_copy_and_moved_files_are_read_again_and_nothing_else_reruns(toy):
    shutil.copytree(toy.results / "downloads/mnist", toy.path / "mine/mnist")
    shutil.rmtree(toy.results / "downloads")
    computed = toy.build("results/one/metrics.csv", config={"data_dir": "mine"})
    assert computed == {"download": {"mnist"}, "generate": {"mnist", "photos"}}


def test_a_replaced_image_reruns_what_depends_on_it_and_a_killed_job_resumes(toy):
    target, image = "results/two/metrics_photos.csv", toy.path / "é photos/0.bmp"
    before = image.stat()
    Image.new("RGB", (1, 1), (100, 0, 0)).save(image)
    os.utime(image, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert image.stat().st_size == before.st_size
    (toy.path / "kill").touch()
    env = {**os.environ, "MLFLOW_TRACKING_URI": "none://"}  # Publishing the failure takes long.
    output = toy.snakemake(target, "results/two/metrics_absent.csv", ok=False, env=env)
    assert f"needs {toy.path / 'absent.csv'}, which is missing" in output
    assert "datasets.absent.table" in output
    assert "left in place: results/" in output
    assert all(any(toy.results.glob(f"store/{s}/failed/extract-photos-*")) for s in ("one", "two"))

    (toy.path / "kill").unlink()
    toy.snakemake(target)
    assert red(toy, "metrics_photos", "two") == {"photos": 145}
    assert "attempt 2" in (toy.results / "logs/shared/extract/photos.log").read_text()
    assert not list(toy.results.glob("store/shared/extract/.*"))
