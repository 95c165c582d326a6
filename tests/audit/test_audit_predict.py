"""`biaslab predict`: a row for each row, and no file lost."""

import numpy as np
import pandas as pd
import pytest
from audits import audit
from typer.testing import CliRunner

from biaslab.cli.main import app


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """TRUE where the second of two columns named `score` is positive."""
    x = np.random.default_rng(0).normal(size=(200, 2)).round(2)
    table = pd.DataFrame(x, columns=["score", "score"]).assign(side=[*"lr"] * 100)
    table["y"] = np.where(x[:, 1] > 0, "TRUE", "FALSE")
    options = {"label": "y", "group": "side", "method": "blind_linear"}
    return audit(tmp_path_factory.mktemp("twice"), table, **options).folder


@pytest.fixture
def predict(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *arguments, file="new.csv"):
        (tmp_path / file).write_text(text)
        return CliRunner().invoke(app, ["predict", str(model), file, *arguments])

    return run


@pytest.mark.parametrize("header", ["score,score", "score,score.1", "Score,score (2)"])
def test_an_empty_row_keeps_its_place_and_labels_their_spelling(header, predict, tmp_path):
    result = predict(f"{header}\n0,2\n,\n0,-2\n\n0,2\n")
    head, first, gap, *rest = (tmp_path / "predictions.csv").read_text().splitlines()
    assert [head, first, *rest] == ["prediction", "TRUE", "FALSE", "TRUE"]
    assert gap in ("TRUE", "FALSE") and "4 predictions" in result.output


def test_rows_in_sections_come_with_their_lines(predict, tmp_path):
    predict("North,,\nscore,score,z\n0,2,a\n0,-2,a\n,,\nSouth,,\nscore,score,z\n0,2,a\n")
    assert (
        tmp_path / "predictions.csv"
    ).read_text() == "line,prediction\n3,TRUE\n4,FALSE\n8,TRUE\n"


def test_rows_below_one_that_is_taken_for_units_come_with_their_lines(predict, tmp_path):
    predict("score,score\n-,-\n0,2\n0,-2\n")
    assert (tmp_path / "predictions.csv").read_text() == "line,prediction\n3,TRUE\n4,FALSE\n"


def test_kept_columns_are_copied_as_they_are_written(predict, tmp_path):
    text = "id,name,score,score\n007,=A1,0,2\n12345678901234567890,NA,0,-2\n"
    predict(text, "--keep", "ID", "--keep", "name")
    assert (tmp_path / "predictions.csv").read_text().splitlines() == [
        "ID,name,prediction",
        "007,'=A1,TRUE",
        "12345678901234567890,NA,FALSE",
    ]
    assert "Did you mean 'name'" in predict(text, "--keep", "nmae").output


def test_only_untouched_predictions_are_replaced(predict, tmp_path):
    out, one, two = tmp_path / "mine.csv", "score,score\n0,2\n", "score,score\n0,-2\n"
    out.write_text("prediction\nmine\n")
    assert "Choose another --out" in predict(one, "--out", out.name).output
    assert out.read_text() == "prediction\nmine\n"
    out.unlink()
    predict(one, "--out", out.name)
    predict(two, "--out", out.name, file="other.csv")
    assert out.read_text() == "prediction\nFALSE\n"
    out.chmod(0o444)
    assert "is read-only" in predict(one, "--out", out.name).output
    out.chmod(0o644)
    out.write_text("prediction\nFALSE\nedited\n")
    assert predict(one, "--out", out.name).exit_code == 1 and "edited" in out.read_text()


def test_the_default_file_never_passes_to_other_rows(predict, tmp_path):
    predict("score,score\n0,-2\n", file="january.csv")
    predict("score,score\n0,2\n", file="january.csv")
    assert "for other rows" in predict("score,score\n0,-2\n", file="february.csv").output
    assert (tmp_path / "predictions.csv").read_text() == "prediction\nTRUE\n"


def test_predictions_are_no_more_readable_than_their_rows(predict, tmp_path):
    (tmp_path / "new.csv").touch(0o600)
    predict("id,score,score\nann,0,2\n", "--keep", "id")
    assert (tmp_path / "predictions.csv").stat().st_mode & 0o777 == 0o600
