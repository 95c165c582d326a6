"""Credentials are split from their addresses as they enter. Nothing here opens a connection."""

import json
import os
from pathlib import Path
from unittest.mock import patch

import pytest
from sqlalchemy import make_url

from biaslab._addresses import Credential, split_credential
from biaslab._errors import UserError
from biaslab.cli.run import snakemake_arguments
from biaslab.pipeline.config.credentials import as_given, set_aside_in_argument, without_credentials
from biaslab.pipeline.config.files import LEDGER
from biaslab.pipeline.config.loading import load_config
from biaslab.pipeline.files import write_json
from biaslab.studies.registry import load_studies
from biaslab.tracking.access import backend_uri, mlflow_environment
from biaslab.tracking.location import local_store, resolve_uri
from biaslab.tracking.manifest import MANIFEST, last_configured_uri
from biaslab.workspace import configs

HOST = "http://127.0.0.1:9"
URL = "http://ada:s3cret@127.0.0.1:9"


@pytest.fixture(autouse=True)
def apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ):
        yield


def load(**overlay):
    return load_config(overlay, {name: study.settings for name, study in load_studies().items()})


@pytest.mark.parametrize(
    ("url", "address", "credential"),
    [
        (URL, HOST, ("ada", "s3cret")),
        ("http://a@b.example:pw@127.0.0.1:9/x", f"{HOST}/x", ("a@b.example", "pw")),
        ("http://token@127.0.0.1:9", HOST, ("token",)),
        ("http://to/ken@127.0.0.1:9", HOST, ("to/ken",)),
        ("http://ada:a/b#c?d@e@127.0.0.1:9/", f"{HOST}/", ("ada", "a/b#c?d@e")),
        ("http://ada:123/b@127.0.0.1:9", HOST, ("ada", "123/b")),
        ("http://ada:p@ss/word@127.0.0.1:9", HOST, ("ada", "p@ss/word")),
        ("HTTPS://ada:%2F%40%25@[::1]:9", "HTTPS://[::1]:9", ("ada", "/@%")),
        (f"{HOST}/x?t=1&password=a@b", f"{HOST}/x", ("", "", "t=1&password=a@b")),
        ("postgresql://ada:a/b@db/x?sslmode=a", "postgresql://db/x?sslmode=a", ("ada", "a/b")),
        ("mysql://db/x?passwd=a&charset=b", "mysql://db/x?charset=b", ("", "", "passwd=a")),
        ("mssql:///?odbc_connect=PWD%3Da", "mssql:///", ("", "", "odbc_connect=PWD%3Da")),
        ("https://cdn.example/sets@main/", "https://cdn.example/sets@main/", ()),
        ("sqlite:///a@b/c.db?timeout=5", "sqlite:///a@b/c.db?timeout=5", ()),
        ("databricks://profile:prefix", "databricks://profile:prefix", ()),
        ("./runs@home", "./runs@home", ()),
    ],
)
def test_an_address_is_split_from_its_credential(url, address, credential):
    assert split_credential(url) == (address, Credential(*credential))


def test_the_config_holds_addresses_whatever_the_password():
    def settings(url):
        return {"tracking_uri": url, "datasets": {"mnist": {"mirrors": [f"{url}/sets"]}}}

    assert load(**settings(URL)).shareable() == load(**settings(HOST)).shareable()
    assert as_given(f"{HOST}/sets") == [f"{URL}/sets"]
    assert mlflow_environment(HOST)["MLFLOW_TRACKING_PASSWORD"] == "s3cret"
    assert "MLFLOW_TRACKING_PASSWORD" not in mlflow_environment("http://127.0.0.1:8")


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ({"tracking_uri": "htp://ada:s3cret@127.0.0.1:9"}, f"Did you mean {HOST}"),
        ({"tracking_uri": "ada:s3cret@127.0.0.1:9"}, "tracking_uri: An address seems"),
        ({"tracking_uri": "http:/ada:s3cret@127.0.0.1:9"}, "not clear where"),
        ({"tracking_uri": f"{URL}/a@b"}, "not clear where"),
        ({"tracking_uri": [URL]}, "tracking_uri cannot be"),
        ({"seeds": URL}, "seeds cannot be"),
        ({"datasets": f"{{mnist: [{URL}"}, "datasets: An address seems"),
        ({"datasets": {"mnist": {"mirrors": ["http://ada:s3cret", "x@host"]}}}, "in quotes"),
        ({"search": {"a": {"settings": {"datasets.mnist.mirrors": URL}}}}, "nothing to search"),
    ],
)
def test_a_message_about_the_config_shows_no_credential(overlay, message):
    with pytest.raises(UserError, match=message) as error:
        load(**overlay)
    assert "s3cret" not in str(error.value)


def test_snakemakes_command_line_has_no_credential():
    flags = [f"tracking_uri={URL}", f"datasets.mnist.mirrors={URL}/a", "seeds=[0, 1]"]
    assert snakemake_arguments(["--config", *flags]) == [
        "--config",
        f'tracking_uri="{HOST}"',
        f'datasets={{"mnist": {{"mirrors": "{HOST}/a"}}}}',
        "seeds=[0, 1]",
    ]
    assert as_given(HOST) == [URL]
    assert (
        set_aside_in_argument(f"--config=tracking_uri={URL}") == f'--config=tracking_uri="{HOST}"'
    )
    with pytest.raises(UserError, match="not an address alone"):
        snakemake_arguments(["--config", URL])


def test_a_databases_driver_gets_its_credential():
    uri = resolve_uri("postgresql://ada@lab:a/b#%25@127.0.0.1:9/runs?sslmode=allow&sslpassword=c")
    assert uri == "postgresql://127.0.0.1:9/runs?sslmode=allow"
    url = make_url(backend_uri(uri))
    assert (url.username, url.password, url.host) == ("ada@lab", "a/b#%", "127.0.0.1")
    assert url.query == {"sslmode": "allow", "sslpassword": "c"}
    url = make_url(backend_uri(resolve_uri("mysql://127.0.0.1:9/runs?user=a@b&password=c@d")))
    assert (url.host, url.query) == ("127.0.0.1", {"user": "a@b", "password": "c@d"})


def test_a_later_command_reads_the_config_file_again_unless_it_has_mlflows_variables():
    Path("my.yaml").write_text(f"tracking_uri: {URL}")
    configs.remember({"tracking_uri": URL}, ["my.yaml"], {})
    assert mlflow_environment(HOST)["MLFLOW_TRACKING_PASSWORD"] == "s3cret"
    os.environ["MLFLOW_TRACKING_PASSWORD"] = "newer"
    assert mlflow_environment(HOST)["MLFLOW_TRACKING_PASSWORD"] == "newer"


def test_the_first_releases_bookkeeping_opens_without_its_passwords():
    settings = {"datasets": {"mnist": {"mirrors": [URL, "ada:s3cret@host"]}}}
    write_json(LEDGER, [{"files": ["gone.yaml"], "settings": settings, "merged": settings}])
    write_json(MANIFEST, {"tracking_uri": URL, "studies": {}})
    assert last_configured_uri() == HOST
    assert configs.latest().overlay()["datasets"]["mnist"]["mirrors"][0] == HOST
    configs.remember(settings, [], settings)
    assert "s3cret" not in LEDGER.read_text() + json.dumps(dict(os.environ))


def test_only_sqlite_and_file_stores_are_local():
    local = ["sqlite:///a.db", "sqlite+pysqlite:///a.db", "file:///a", "file:a", "mlruns", "/a"]
    remote = [HOST, "HTTPS://a", "databricks", "postgresql:///a", "azureml://a", "arn:aws:a"]
    assert [uri for uri in local + remote if local_store(uri)] == local


def test_an_artifact_location_loses_its_password_but_not_its_container():
    azure = {"artifact_location": "wasbs://runs@lab.example.invalid/x"}
    assert without_credentials(azure) == azure
    found = without_credentials({"artifact_location": "ftp://ada:secret@example.invalid/x"})
    assert found == {"artifact_location": "ftp://example.invalid/x"}
