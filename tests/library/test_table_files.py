"""Finding the table in a file, and refusing a file with its cause."""

import gzip
import pickle

import pandas as pd
import pytest
from table_forms import saved, workbook

from biaslab._errors import UserError
from biaslab.data import _table_limits
from biaslab.data._spreadsheet_text import write_safe_csv
from biaslab.data._table_files import read_table
from biaslab.data._targets import read_labels

HEADER, BODY = "name,size,y\n", "ann,1,no\nbob,2,yes\ncat,3,no\n"
ROWS = [line.split(",") for line in BODY.split()]
GRID = [["name", "size", "y"], *ROWS]
NAMES = {"names": GRID[0]}


@pytest.mark.parametrize(
    ("content", "options", "note"),
    [
        (HEADER + BODY + "\n\n", {}, ""),
        ("name  size y\n ann 1  no \nbob   2 yes\ncat 3 no\n", {}, ""),
        (f"```csv\n{HEADER}{BODY}```\n", {}, ""),
        ("sep=~\n" + (HEADER + BODY).replace(",", "~"), {}, "header .* is on line 2"),
        ("who,what,target\n" + HEADER + BODY, {}, "on line 2, below 'who what target'"),
        (HEADER + "\n" + BODY + ",,\n", {}, "blank, and passed over: 2, from line 2"),
        (HEADER + ",kg,\n" + BODY, {}, "give units, .*: 1, from line 2"),
        (HEADER + "-,-,-\n" + BODY, {}, "give units"),
        (HEADER + BODY + "Total,6,\n", {}, "totals or remarks .*: 1, from line 5"),
        (HEADER + BODY + "\nSource: our survey\nAll rights reserved\n", {}, "remarks .*: 2"),
        (HEADER + BODY.replace("cat", HEADER + "cat"), {}, "repeat the header.*line 4"),
        (BODY, NAMES, ""),
        (HEADER + BODY, {"names": [""]}, ""),
        (HEADER + BODY, NAMES, "begin on line 2"),
        ("person,height,answer\n" + BODY, NAMES, "below 'person height answer'"),
        (workbook(a=[["y", "x"]], b=GRID), {}, "'b' has the columns"),
        (workbook(a=GRID[:2], b=GRID), {"sheet": "B"}, ""),
        (pd.DataFrame([*ROWS, [None] * 3], columns=GRID[0]).to_parquet(), {}, "blank.*row 4"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_only_the_data_are_read_and_the_rest_is_told(content, options, note, tmp_path):
    frame = read_table(saved(tmp_path, content), ["y", "size"], **options)
    assert [list(frame.columns), *frame.to_numpy().tolist()] == GRID
    assert pd.Series([" ".join(frame.attrs["notes"])]).str.contains(note or "^$").item()


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        (BODY + "Total,6,no\n", ""),
        (BODY + "dan lee,,\n", ""),
        ("dan,none,no\n" + BODY, ""),
        ("dan,,\n" + BODY, ""),
        (BODY + "dan,4\n", "end early, and were kept with the rest missing: 1, from line 5"),
        ('"dan,4,no\neve",5,no\n' + BODY, "runs over several lines: 1, from line 2"),
    ],
)
def test_odd_rows_of_data_are_kept(rows, note, tmp_path):
    frame = read_table(saved(tmp_path, HEADER + rows), ["y"])
    assert len(frame) == 4
    assert [note in told for told in frame.attrs["notes"]] == [True] * bool(note)


def test_columns_without_a_name_of_their_own_get_one(tmp_path):
    frame = read_table(saved(tmp_path, ",a,a,Y ,\n0,1,2,3,\n1,4,5,6,\n"), ["y"])
    assert list(frame.columns) == ["unnamed (1)", "a", "a (2)", "y"]
    assert frame["a (2)"].tolist() == ["2", "5"]


def test_a_workbooks_rows_keep_their_numbers(tmp_path):
    assert list(read_table(saved(tmp_path, workbook(a=[[], [], *GRID])), ["y"]).index) == [4, 5, 6]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("A title\n\nname;size;labels\nann;1;no\n", {}, "Did you mean 'labels'"),
        ("a,b\nx,other\nx,label\nx,label\nx,other\n", {}, "no column 'label'.*are 'a', 'b'"),
        (BODY, {}, "If it has no header, give the columns' names"),
        (BODY, {"names": ["a", "label"]}, "3 columns, but 2 names"),
        (BODY, {"names": ["a", "b", "c", "label"]}, "3 columns, but 4 names"),
        ("label\nпривет\n".encode("cp1251"), {}, "set encoding"),
        (pickle.dumps(pd.DataFrame({"label": [1]})), {}, "is a pickle"),
        (workbook(a=[["label"], [1]], b=[["label"], [2]]), {}, "several sheets.*'a', 'b'"),
        (workbook(a=GRID), {"sheet": "b"}, "no sheet 'b'. It has 'a'"),
        (pd.DataFrame({"label": [1]}).to_parquet().replace(b"label", b"\xffabel"), {}, "damaged"),
        (workbook(a=[]), {}, "has no rows"),
        (workbook(a=GRID)[:-200], {}, "damaged"),
        (workbook(a=[["label"], *[[]] * 9000, {"XFD": 1}]), {}, "reaches cell XFD9002"),
        (("a," * 5000 + "label\n") * 2, {}, "5,001 columns, and the limit is 5,000"),
        # The open quote shows that the refusal comes before any parsing.
        ('label\n"' + "1\n" * 5_000_001, {}, "5,000,001 rows, and the limit is 5,000,000"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_file_is_refused_with_the_cause(content, options, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_table(saved(tmp_path, content), ["label"], **options)


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet", "json", "xlsx"])
@pytest.mark.parametrize(("limit", "value"), [("ROWS", 3), ("COLUMNS", 3), ("CELLS", 9)])
def test_a_table_may_reach_each_limit_but_not_pass_it(form, limit, value, tmp_path, monkeypatch):
    table = pd.DataFrame(ROWS, columns=GRID[0])
    content = {
        "csv": HEADER + BODY,
        "gzip": gzip.compress((HEADER + BODY).encode()),
        "parquet": table.to_parquet(),
        "json": table.to_json(orient="records", lines=True),
        "xlsx": workbook(a=GRID),
    }[form]
    monkeypatch.setattr(_table_limits, f"MAX_{limit}", value)
    assert len(read_table(saved(tmp_path, content), ["y"])) == 3
    monkeypatch.setattr(_table_limits, f"MAX_{limit}", value - 1)
    with pytest.raises(UserError, match=f"{value} {limit.lower()}, and the limit is {value - 1}"):
        read_table(tmp_path / "table.csv", ["y"])


def test_gzip_is_measured_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(_table_limits, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="limit of 1,000 bytes"):
        read_table(saved(tmp_path, gzip.compress(b"y\n" * 1000)), ["y"])


def test_exported_text_is_no_formula_and_reads_back_as_the_same_label(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =2"]
    ordinary = ["-1", "+1", "-0.5", "<=50K", "+", "-", "$x", "a=b", 'a "b",\nc']
    column = pd.Series(formulas + ordinary)
    table = pd.DataFrame({"=name": column, "kind": column.astype("category"), "number": -1.5})
    write_safe_csv(table, tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert list(written.columns) == ["'=name", "kind", "number"]
    safe = [f"'{text}" for text in formulas] + ordinary
    assert written.to_numpy().tolist() == [[text, text, "-1.5"] for text in safe]
    labels = read_labels(column, "y")
    assert labels.encode(written["kind"]).tolist() == labels.codes.tolist()
