"""The treatment of each kind of column, and of labels, groups and splits."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from biaslab._errors import UserError
from biaslab.data._schema import Schema, infer_schema
from biaslab.data._targets import read_groups, read_labels, read_splits

NAN = np.nan


def table(values, separator=None, **others):
    frame = pd.DataFrame({"x": values, **others})
    frame.attrs["separator"] = separator
    return frame


def typed(frame):
    return infer_schema(frame, ["x"]).apply(frame)["x"].tolist()


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["$1,200.50", "(3)", "-€4", "5-", "−.5", "６"], [1200.5, -3, -4, -5, -0.5, 6]),
        (["12.5%", "7 %", "1E3", "1'000", "1,00,000"], [0.125, 0.07, 1000, 1000, 100_000]),
        (["1.234", "2,5", "3 €", "1,5E+02"], [1234, 2.5, 3, 150]),
        (["1", "-", "None", "#DIV/0!", "inf", "2"], [1, NAN, NAN, NAN, NAN, 2]),
        ([Decimal("1.234"), 2, "2,5", None], [1.234, 2, 2.5, NAN]),
        (pd.array([1, None, 3], "Int8"), [1, NAN, 3]),
        (pd.Categorical([1.5, None, 3]), [1.5, NAN, 3]),
        (np.array([0.5, 2], "f2"), [0.5, 2]),
        (pd.arrays.SparseArray([0, 0, 3]), [0, 0, 3]),
        (["1970-01-02 12:00", "Jan 3rd, 1970", "4-Jan-70", "1970-02"], [1.5, 2, 3, 31]),
        (
            ["1/13/1970 6:00 PM", "1/2/1970 12:00 AM", "Thu, 01 Jan 1970 06:00 GMT"],
            [12.75, 1, 0.25],
        ),
        (["02.01.1970", "03.01.1970"], [1, 2]),
        (pd.to_datetime([0, 86_400], unit="s", utc=True).tz_convert("Asia/Kolkata"), [0, 1]),
    ],
)
def test_numbers_and_dates_are_read_as_written(written, values):
    np.testing.assert_array_equal(typed(table(written)), values)


def test_a_doubtful_value_is_settled_by_the_table_or_refused():
    assert typed(table(["1,234", "5"], other=["0,5", "1"])) == [1.234, 5]
    assert typed(table(["1,234", "5"], other=["0.5", "1"])) == [1234, 5]
    assert typed(table(["1,234", "5"], ",")) == [1234, 5]
    assert typed(table(["1.234", "5"], ",")) == [1.234, 5]
    assert typed(table(["02/01/1970", "03/01/1970"], other=["13/01/1970", ""])) == [1, 2]
    for frame in (
        table(["5", "1,234"]),
        table(["5", "1.234"], ";"),
        table(["0,5", "1,234", "0.5"]),
    ):
        with pytest.raises(UserError, match=r"234' \(row 1\) may have decimals or a thousands"):
            typed(frame)
    with pytest.raises(UserError, match=r"'02/01/1970' .* day or the month first. Write"):
        typed(table(["02/01/1970", "03/01/1970"]))


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("row", range(30), "identifier"),
        ("PassengerId", np.arange(30) ** 2, "identifier"),
        ("account no", np.arange(30) ** 2, "identifier"),
        ("name", [f"Ann Lee{n}" for n in range(30)], "identifier"),
        ("store_id", [1, 2, 3] * 10, "category"),
        ("paid", np.arange(30) ** 2, "number"),
        ("doors", ["2", "4", "5more"] * 10, "category"),
        ("release", ["1.2.10", "1.3.11", "2.1.10"], "category"),
        ("ticked", ["x", ""] * 15, "category"),
        ("unit", ["kg", "KG "] * 15, "constant"),
        ("review", [f"这部电影非常好看{n}" for n in range(30)], "text"),
        ("gone", ["?", None, "NA"], "empty"),
    ],
)
def test_each_column_gets_its_kind(name, values, kind):
    schema = infer_schema(pd.DataFrame({name: values}), [name])
    assert schema.kinds == {name: kind}
    is_left_out = any(note.startswith("Left out") and name in note for note in schema.notes)
    assert is_left_out == (kind not in ("number", "category"))


def test_a_schema_types_a_later_table_and_tells_what_it_could_not_read():
    frame = pd.DataFrame(
        {0: [*np.arange(11) / 2, "oops"], "City": ["Rome", "rome", "Rome", "Oslo"] * 3}
    )
    schema = infer_schema(frame.assign(other=1.5), [0, "City", "other"])
    assert "'0' has 1 cell with no usable number, taken as missing: 'oops'." in schema.notes
    later = schema.apply(pd.DataFrame({"city": [" ROME", "Bern", "?"], "0": ["1,5", "x", ""]}))
    assert later["City"].tolist() == ["Rome", "Bern", None]
    np.testing.assert_array_equal(later["0"], [1.5, NAN, NAN])
    assert [note.rpartition(": ")[2] for note in later.attrs["notes"]] == ["'x'.", "'Bern'."]
    assert list(schema.keep(["City"]).apply(frame[["City"]])) == ["City"]
    with pytest.raises(UserError, match=r"no column 'City'\. Did you mean 'Cty'"):
        schema.apply(frame.rename(columns={"City": "Cty"}))
    with pytest.raises(UserError, match="held numbers in training, but here it holds 'Rome'"):
        schema.apply(pd.DataFrame({"0": ["Rome"] * 20, "City": 1}))


def test_the_first_stored_format_opens():
    stored = """{"format": 1, "notes": ["A note."], "columns": [
        {"name": "n", "kind": "number", "style": ",", "whole": true},
        {"name": "d", "kind": "date", "style": "month"}, {"name": "e", "kind": "date"},
        {"name": "c", "kind": "category", "spellings": ["False", "True"]},
        {"name": "t", "kind": "text"}]}"""
    schema = Schema.from_json(stored)
    frame = table([0], ";", n="1.234", d="02/01/1970", e="25570", c="1")
    assert schema.apply(frame).to_numpy().tolist() == [[1234, 31, 1, "True"]]
    assert Schema.from_json(schema.to_json()) == schema
    with pytest.raises(UserError, match="newer biaslab"):
        Schema.from_json('{"format": 2}')
    with pytest.raises(UserError, match="damaged"):
        Schema.from_json(stored[:-1])


def test_labels_keep_the_commonest_spelling():
    labels = read_labels([">50K", "> 50k", ">50K", ">50K.", "<=50K", "?", None], "income")
    assert (labels.classes, labels.codes.tolist()) == (("<=50K", ">50K"), [1, 1, 1, 1, 0, -1, -1])
    assert "'> 50k', '>50K.' as '>50K'" in labels.notes[0]
    assert "missing in 2 rows" in labels.notes[1]
    assert labels.encode(["<=50k.", "other"]).tolist() == [0, -1]
    assert read_labels(["10", "+1", "-1", "10.0"], "y").classes == ("-1", "+1", "10")
    assert read_labels([True, False], "y").encode([0, 1.0]).tolist() == [0, 1]
    assert len(read_labels(np.arange(5000) % 1000, "y").classes) == 1000


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["yes", "Yes", None], "only one class, 'Yes'.* missing in 1 row"),
        ([None, "?"], "empty in every row"),
        (np.arange(300) % 30 / 7, "continuous: it has 30 different numbers, from 0 to 4.14"),
        (np.arange(100) * 1000, "continuous"),
        ([f"c{n}" for n in range(100)], "100 different values in 100 rows"),
        ([f"c{n % 1001}" for n in range(5000)], "1,001 classes, and the limit is 1,000"),
    ],
)
def test_a_label_that_is_not_classes_is_explained(values, message):
    with pytest.raises(UserError, match=message):
        read_labels(values, "y")


def test_groups_are_values_or_quartiles_and_the_missing_are_one():
    groups = read_groups(["F", "f", "F", "M", ""], "sex")
    assert (groups.classes, groups.codes.tolist()) == (("F", "M", "(missing)"), [0, 0, 0, 1, 2])
    assert groups.encode(["m", "X", None]).tolist() == [1, -1, 2]
    ages = read_groups([*range(1, 101), None], "age")
    assert ages.classes[:2] == ("up to 25", "over 25, up to 50")
    assert np.bincount(ages.codes).tolist() == [25, 25, 25, 25, 1]
    assert ages.encode(["25", "25,5", "1000"]).tolist() == [0, 1, 3]
    assert read_groups([*range(30), *[99] * 200], "top").classes == ("up to 29", "over 29")
    assert read_groups(["31/01/2024", "01/02/2024"], "day").classes == ("2024-01-31", "2024-02-01")
    with pytest.raises(UserError, match="one value only"):
        read_groups(["a", "A"], "g")
    with pytest.raises(UserError, match="1,001 values, and the limit is 1,000"):
        read_groups([f"g{n}" for n in range(1001)], "g")


def test_splits_have_their_usual_spellings():
    assert read_splits(["Training", " DEV", "test.", None], "s").tolist() == [
        "train",
        "val",
        "test",
        "",
    ]
    assert read_splits([2.0, 1.0, 0.0], "s").tolist() == ["test", "val", "train"]
    with pytest.raises(UserError, match="holds '0', '1', which is no split"):
        read_splits([0, 1], "s")
