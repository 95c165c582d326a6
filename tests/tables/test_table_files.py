"""Finding the table in a file, and refusing a file with its cause."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_forms import saved, workbook

from biaslab._errors import UserError
from biaslab._spreadsheets import write_safe_csv
from biaslab.tables import limits
from biaslab.tables.cells import cells_of
from biaslab.tables.reading import read_table
from biaslab.tables.targets import read_labels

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
        (HEADER + "\n" + BODY + ",,\n", {}, "blank, and passed over: 1, from line 6"),
        (HEADER + ",kg,\n" + BODY, {}, "give units, .*: 1, from line 2"),
        (HEADER + "-,-,-\n" + BODY, {}, "give units"),
        (HEADER + BODY + "Total,6,\n", {}, "totals or remarks .*: 1, from line 5"),
        (HEADER + BODY + "\nSource: our survey\nAll rights reserved\n", {}, "remarks .*: 2"),
        (HEADER + BODY.replace("cat", HEADER + "cat"), {}, "repeat the header.*line 4"),
        (HEADER + BODY.replace("cat", ",,\nSouth,,\n" + HEADER + "cat"), {}, "title.*line 5"),
        (HEADER + BODY.replace("cat", "Total,3,\n\nSouth\n" + HEADER + "cat"), {}, "totals.*4"),
        ((HEADER + BODY).replace(",", "\x01"), {"separator": "\x01"}, ""),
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


def test_r_may_quote_nothing(tmp_path):
    frame = read_table(saved(tmp_path, "a y\n1 0.5 no\n2 0.7 yes\n"), ["y"])
    assert frame[["a", "y"]].to_numpy().tolist() == [["0.5", "no"], ["0.7", "yes"]]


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
        ('a,label\n"one,0\n"two",1\n', {}, "line 2 has a quote that is not closed"),
        ('a,label\n"x\ny",0\nb,1,,2\n', {}, "line 4 has 4 fields, but the header has 2"),
        ("a,label\n1,x,0\n2,y,1\n", {}, "line 2 has 3 fields"),
        ("label,label\n1,2\n", {}, "2 columns named 'label'"),
        ("label\nда\nнет\n".encode("cp1251"), {}, "set encoding"),
        ("label\n北京\n".encode("gbk"), {}, "set encoding"),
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
    monkeypatch.setattr(limits, f"MAX_{limit}", value)
    assert len(read_table(saved(tmp_path, content), ["y"])) == 3
    monkeypatch.setattr(limits, f"MAX_{limit}", value - 1)
    with pytest.raises(UserError, match=f"{value} {limit.lower()}, and the limit is {value - 1}"):
        read_table(tmp_path / "table.csv", ["y"])


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_the_row_names_that_r_writes_get_a_column(separator, tmp_path):
    rows = [['"a b"', '"y"'], ['"1"', "0.5", '"no way"'], ['"2"', "NA", '"yes"']]
    frame = read_table(
        saved(tmp_path, "".join(separator.join(r) + "\n" for r in [*rows, []])), ["y"]
    )
    assert list(frame.columns) == ["unnamed (1)", "a b", "y"]
    assert frame.to_numpy().tolist() == [["1", "0.5", "no way"], ["2", "NA", "yes"]]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("a,y\n1,2\n,\n\n3,4\n,\n", [2, 3, 5, 6]),
        ('y\n1\n\n""\n2\n\n', [2, 3, 4, 5]),
        (workbook(a=[["a", "y"], [1, 2], [], [3, 4]]), [2, 3, 4]),
        ('{"y": 1}\n{"y": null}\n\n{"y": 2}\n', [1, 2, 4]),
    ],
    ids=["commas", "one column", "workbook", "json"],
)
def test_a_row_of_empty_cells_can_keep_its_place(content, lines, tmp_path):
    frame = read_table(saved(tmp_path, content), ["y"], keep_empty=True)
    assert (list(frame.index), frame.attrs["interrupted"]) == (lines, False)


@pytest.mark.parametrize(
    ("header", "wanted"),
    [
        (",x,x", ["unnamed (1)", "x", "x (2)"]),
        (",x,x", ["Unnamed: 0", "x", "x.1"]),
        ("Unnamed: 0,x,x.1", ["unnamed (1)", "x", "x (2)"]),
    ],
)
def test_a_model_finds_its_columns_under_our_names_or_those_of_pandas(header, wanted, tmp_path):
    frame = read_table(saved(tmp_path, f"{header}\n1,2,3\n4,5,6\n"), wanted, as_trained=True)
    assert frame[wanted].iloc[0].tolist() == ["1", "2", "3"]


def test_parquet_is_measured_unpacked(tmp_path):
    repeated = pa.DictionaryArray.from_arrays(np.zeros(6000, np.int32), ["x" * 1_000_000])
    file = tmp_path / "small.parquet"
    pq.write_table(pa.table({"y": repeated}), file, compression="zstd", store_schema=False)
    assert file.stat().st_size < 20_000
    with pytest.raises(UserError, match="limit of 2,000,000,000 bytes"):
        read_table(file, ["y"])


def test_gzip_is_measured_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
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
    cells = cells_of(written["kind"])
    assert labels.classes.codes(cells)[cells.codes].tolist() == labels.codes.tolist()
