"""A shared `mlflow server` on loopback, which proxies its artifacts."""

import os
import shutil
import signal
import socket
import threading
from unittest.mock import patch

import pytest
import yaml
from drills import totals, wait_for
from mlflow import MlflowClient
from project import Project
from servers import basic, free_port, gate, mlflow_server, write_digits
from stored_audits import files_holding, store_audit

from biaslab._errors import UserError
from biaslab.tracking import server as tracking_server
from biaslab.tracking.audit_sharing import audit_notices
from biaslab.tracking.destination import Destination
from biaslab.tracking.experiments import open_experiment
from biaslab.tracking.publish import publish_again

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    with mlflow_server(folder, port) as process:
        process.folder, process.uri = folder, f"http://127.0.0.1:{port}"
        process.env = {**os.environ, "MLFLOW_TRACKING_URI": process.uri}
        process.port = port
        process.client = MlflowClient(process.uri)
        yield process


def runs(server, query=""):
    experiment = server.client.get_experiment_by_name("drill")
    return server.client.search_runs([experiment.experiment_id], query) if experiment else []


def signal_all(server, number):
    for process in [server, *server.children(recursive=True)]:
        process.send_signal(number)


def test_a_silent_server_costs_no_result_and_the_next_run_catches_up(server, drill):
    signal_all(server, signal.SIGSTOP)  # It still takes connections, and answers none.
    try:
        said = drill.snakemake(env=server.env, ok=False)
    finally:
        signal_all(server, signal.SIGCONT)
    assert "the server does not answer" in said and "use `biaslab publish`" in said
    assert drill.totals == totals()
    assert "MLflow is behind" in drill.biaslab("status", env=server.env)

    drill.assert_recovers(env=server.env)
    current = runs(server, "tags.current = 'true'")
    assert len(current) == 10
    assert all(run.info.artifact_uri.startswith("mlflow-artifacts:") for run in current)
    (report,) = [run for run in current if run.info.run_name == "report"]
    (stored,) = server.folder.glob(f"mlartifacts/*/{report.info.run_id}/artifacts/totals.csv")
    assert stored.read_text() == totals()
    assert "Nothing to be done" in drill.snakemake(env=server.env)

    shutil.rmtree(server.folder / "mlartifacts")
    drill.snakemake(env=server.env)
    assert stored.read_text() == totals()
    assert len([*server.folder.glob("mlartifacts/**/w.npy")]) == 6
    assert len(runs(server, "tags.current = 'true'")) == 10

    (trial,) = runs(server, "run_name = 'sums b seed=1' and tags.current = 'true'")
    assert drill.biaslab("reproduce", trial.info.run_id, env=server.env).count("Identical") == 2


def test_curves_show_while_jobs_train_and_no_run_stays_running(server, drill):
    (drill.path / "small.yaml").write_text("seeds: [7]\nlive_after: 0\ndrill: {jobs: [x, y, z]}\n")
    for job in "xyz":
        drill.control(f"{job}.7.hold").touch()

    def live(job):
        (run,) = wait_for(lambda: runs(server, f"run_name = 'train {job} (live)'"), pause=0.5)
        return run.info.run_id

    def status(run_id):
        return server.client.get_run(run_id).info.status

    def curve():
        return server.client.get_metric_history(ids["x"], "sums x seed_7/train_loss")

    with drill.running("--cores", "3", env=server.env) as run:
        ids = {job: live(job) for job in "xyz"}
        points = wait_for(lambda: len(found := curve()) > 1 and found, pause=0.5)
        assert all(point.value == pytest.approx(1 / (point.step + 1)) for point in points)
        assert {status(run_id) for run_id in ids.values()} == {"RUNNING"}

        drill.control("x.7.hold").unlink()
        drill.await_start("y", 7).kill()
        wait_for(lambda: (status(ids["x"]), status(ids["y"])) == ("FINISHED", "KILLED"), pause=0.5)
        assert status(ids["z"]) == "RUNNING"
        os.killpg(run.pid, signal.SIGKILL)
        wait_for(lambda: status(ids["z"]) == "KILLED", pause=0.5)

    drill.assert_recovers(env=server.env, expected=totals("xyz", [7]))
    assert runs(server, "status = 'RUNNING'") == []
    failure = server.client.get_run(ids["y"])
    assert (failure.info.run_name, failure.info.status) == ("train y (failed)", "FAILED")
    assert "It was killed" in failure.data.tags["mlflow.note.content"]
    assert [file.path for file in server.client.list_artifacts(ids["y"])] == ["job.log"]


def test_a_server_that_dies_in_mid_publishing_is_left_behind(monkeypatch):
    monkeypatch.setattr(tracking_server, "_PATIENCE", 0.2)
    monkeypatch.setattr(tracking_server, "_PAUSE", 0.05)
    began, never = threading.Event(), threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def answer_until_work_begins():
            while not began.is_set():
                with listener.accept()[0] as connection:
                    connection.recv(4096)
                    connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")

        threading.Thread(target=answer_until_work_begins, daemon=True).start()
        uri = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(ConnectionError, match="does not answer"):
            tracking_server.while_it_answers(uri, lambda: (began.set(), never.wait()))
    assert began.is_set()
    never.set()


@pytest.fixture
def guarded(server, tmp_path, monkeypatch):
    """The server behind a password. Whatever a test leaves in the environment is undone."""
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ, no_proxy="*"), gate(server.port, tmp_path / "sets") as front:
        yield front


def test_a_password_opens_the_mirror_and_the_server_and_is_written_nowhere(
    server, guarded, tmp_path
):
    project = Project.create(tmp_path / "project", studies=())
    project.add_toy("one")
    guarded.wants = basic("ada@lab.example:s3cret/#?")
    url = f"http://ada@lab.example:s3cret/#?@{guarded.host}"
    config = {
        "seeds": [0],
        "datasets": {"mnist": {"verify": False}},
        "one": {"datasets": ["mnist"]},
    }
    (project.path / "small.yaml").write_text(yaml.safe_dump(config))
    (mine := tmp_path / "mine.yaml").write_text(yaml.safe_dump(config | {"tracking_uri": url}))

    def run(url, *arguments, **options):
        mirror = {"mnist": {"mirrors": [f"{url}/sets"]}}
        return project.snakemake(*arguments, config={"datasets": mirror}, **options)

    said = run(url, configfile=mine, ok=False)
    assert f"http://{guarded.host}/sets/train-images-idx3-ubyte.gz was not found" in said
    write_digits(guarded.folder)
    said += run(url, configfile=mine)
    said += run(url, "--report", "shown.html", configfile=mine)
    said += project.biaslab("publish")
    experiment = server.client.get_experiment_by_name("one").experiment_id
    kinds = {run.data.tags["kind"] for run in server.client.search_runs([experiment])}
    assert kinds == {"failure", "experiment", "data", "trial", "report"}

    other = f"http://ada:s3cret2@{guarded.host}"
    flags = [f"tracking_uri={other}", f"datasets.mnist.mirrors=[{other}/sets]"]
    said += (again := project.biaslab("run", "--configfile", "small.yaml", "--config", *flags))
    assert "Nothing to do." in again
    assert "s3cret" not in said
    assert files_holding("s3cret", project.path, server.folder) == []


@pytest.mark.parametrize(
    ("form", "wants"),
    [
        ("ada:s3%2Fcret@{}", basic("ada:s3/cret")),
        ("s3cret@{}/", "Bearer s3cret"),
        ("{}?token=s3cret", "Bearer s3cret"),
        ("ada@{}?password=s3cret", basic("ada:s3cret")),
    ],
)
def test_each_form_of_credential_signs_in(form, wants, guarded, tmp_path, capsys):
    store_audit("forms", publish=True)
    guarded.wants = wants
    with pytest.raises(UserError, match="wants a valid credential, and biaslab stores none"):
        publish_again(f"http://{guarded.host}")
    os.environ["MLFLOW_TRACKING_URI"] = "http://" + form.format(guarded.host)
    publish_again(None)
    said = capsys.readouterr().out
    assert f"Added 3 runs to MLflow at http://{guarded.host}" in said and "cret" not in said
    assert files_holding("cret", tmp_path) == []


def test_a_server_gets_an_audits_values_only_on_request(server, guarded):
    store_audit("people", "eve@private.example", tracking_uri=server.uri)
    publish_again(None)
    assert files_holding("eve@private.example", server.folder) == []
    experiment = server.client.get_experiment_by_name("audit_people").experiment_id
    found = {run.data.tags["kind"]: run for run in server.client.search_runs([experiment])}
    assert set(found) == {"audit", "trial", "failure"}
    assert found["audit"].data.metrics == {"accuracy": 0.75, "rows": 40}
    assert found["audit"].data.params == {"label": "y", "chosen": "erm"}
    (notice,) = audit_notices()
    assert server.uri in notice and "stay here" in notice

    store_audit("people", "eve@private.example", tracking_uri=server.uri, publish=True)
    publish_again(None)
    sent = {path.name for path in files_holding("eve@private.example", server.folder)}
    assert sent == {"mlflow.db", "report.html", "summary.json", "model.json", "job.log"}
    assert "page, summary and model" in audit_notices()[0]


def test_an_experiment_that_another_folder_has_just_made_is_used(server, monkeypatch):
    theirs, create = [], MlflowClient.create_experiment

    def lose_the_race(client, name, *rest):
        theirs.append(create(client, name))
        return create(client, name, *rest)

    monkeypatch.setattr(MlflowClient, "create_experiment", lose_the_race)
    about = {"title": "T", "headlines": []}
    assert [open_experiment(server.client, Destination(server.uri), "raced", about)] == theirs
