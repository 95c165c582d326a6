"""The treatment of each kind of column, and of labels, groups and splits."""

import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from biaslab._errors import UserError
from biaslab.tables.cells import cells_of
from biaslab.tables.kinds import infer_kinds
from biaslab.tables.schema import Schema
from biaslab.tables.targets import read_groups, read_labels, read_splits

NAN = np.nan


def table(values, separator=None, **others):
    frame = pd.DataFrame({"x": values, **others})
    frame.attrs["separator"] = separator
    return frame


def typed(frame, kind=None):
    return infer_kinds(frame, ["x"], {"x": kind}).schema.apply(frame)["x"].tolist()


def labels_of(values, kind=None):
    labels = read_labels(pd.Series(values), "y", kind)
    return [labels.classes.spellings[code] if code >= 0 else None for code in labels.codes]


def groups_of(values):
    codes, names, _ = read_groups(table(values), "x")
    return [names[code] for code in codes]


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
        (
            [*map(str, range(0, 60, 3)), "90+", "<0.5", "≥ 80", "under 5"],
            [*range(0, 60, 3), 90, 0.5, 80, 5],
        ),
        (["71.5 kg", "80kg", "65", "120 KG"], [71.5, 80, 65, 120]),
        (["1 year", "3 years", "10 Years"], [1, 3, 10]),
        ([*map(str, range(100, 190, 3)), "1.2k"], [*range(100, 190, 3), NAN]),
        (["00:01:30", "01:00:00", "25:00:01"], [90, 3600, 90_001]),
        (["4:05", "1:02:03", "59:59"], [245, 3723, 3599]),
        (["09:30", "9:30 PM", "12:00 am", "23:59:30"], [34_200, 77_400, 0, 86_370]),
        (["1h 30m", "45 min", "2 days", "PT1M"], [5400, 2700, 172_800, 60]),
        (pd.to_timedelta([90, None, -60, 90_000], "s"), [90, NAN, -60, 90_000]),
        ([datetime.time(1), datetime.timedelta(days=1, seconds=5)], [3600, 86_405]),
        (["Sept 1, 1970", "September 2, 1970", "March 1970"], [243, 244, 59]),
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
        ("who", [f"p{n % 150}" for n in range(450)], "identifier"),
        ("patient", [f"P{n % 12}" for n in range(600)], "identifier"),
        ("user_id", np.arange(600) % 12, "identifier"),
        ("contact", ["ann@clinic.example", "bo@clinic.example"] * 20, "identifier"),
        ("Unnamed: 0", np.arange(200) % 100, "identifier"),
        ("city", [f"c{n}" for n in [*range(150)] * 2 + [0, 1, 2] * 100], "category"),
        ("area", ["01067", "10115", "20095"] * 10, "category"),
        ("ZipCode", [10115, 20095, 50667] * 10, "category"),
        ("diagnosis_code", [250.1, 401.9, 428.0] * 10, "category"),
        ("income", ["<=50K", ">50K"] * 15, "category"),
        ("stage", ["1", "2", "2B", "3B", "4B"] * 6, "category"),
        ("pack", ["500 g", "1 kg"] * 15, "category"),
        ("length", [f"00:{n:02}:00" for n in range(30)], "duration"),
        *[
            (name, np.arange(600) % 60, "identifier")
            for name in ("pid", "PATID", "subject", "visit_id", "patient_nbr")
        ],
        ("name", [f"Ann Lee{n % 50}" for n in range(600)], "identifier"),
        ("nhs", 4_010_232_137 + 7919 * (np.arange(600) % 50), "identifier"),
        ("seen", 1_700_000_001 + 7919 * (np.arange(600) % 50), "number"),
        *[
            (name, 3 * (np.arange(600) % 150), "number")
            for name in ("lines_of_code", "Email", "cost_per_zip", "index")
        ],
        ("dep_time", [f"{n % 24:02}{n % 59:02}" for n in range(600)], "number"),
        ("zip", 10_000 + np.arange(600) % 150, "category"),
        ("country", [f"c{n % 150}" for n in range(600)], "category"),
        ("grade", ["1", "1+", "2", "2+", "3"] * 6, "category"),
        ("network", ["1", "2", "3", "4", "2G"] * 6, "category"),
        ("flat", [f"{n % 9}{'ABCGKM'[n % 7 % 6]}" for n in range(600)], "category"),
        ("store_id", [1, 2, 3] * 10, "category"),
        ("paid", np.arange(30) ** 2, "number"),
        ("doors", ["2", "4", "5more"] * 10, "category"),
        ("release", ["1.2.10", "1.3.11", "2.1.10"], "category"),
        ("ticked", ["x", ""] * 15, "category"),
        ("unit", ["metre", "METRE "] * 15, "constant"),
        ("review", [f"这部电影非常好看{n}" for n in range(30)], "text"),
        ("gone", ["?", None, "NA"], "empty"),
    ],
)
def test_each_column_gets_its_kind(name, values, kind):
    schema = infer_kinds(pd.DataFrame({name: values}), [name])
    assert schema.kinds == {name: kind}
    is_left_out = any(note.startswith("Left out") and name in note for note in schema.notes)
    assert is_left_out == (kind not in ("number", "category", "duration"))


def test_the_user_can_set_any_kind():
    assert typed(table(["1", "2", "1"]), "category") == ["1", "2", "1"]
    assert typed(table(["007", "010"]), "number") == [7, 10]
    assert typed(table(range(30)), "number") == list(range(30))
    assert typed(table(["Polish", "polish", "NA", ""]), "code") == ["Polish", "polish", "NA", None]
    assert typed(table(["25570", "25571"]), "date") == [1, 2]
    assert infer_kinds(table([1, 2, 1]), ["x"], {"x": "identifier"}).schema.columns == {}
    with pytest.raises(UserError, match="'x' holds no duration, but 'a', 'b'"):
        typed(table(["a", "b"]), "duration")


def test_two_units_are_never_read_as_one():
    weights = [f"{n} kg" for n in range(40, 80)]
    with pytest.raises(UserError, match="mixes the units 'kg', 'lb'"):
        typed(table([*weights, "150 lbs"]))
    with pytest.raises(UserError, match="mixes the units 'k', 'none'"):
        typed(table([*(f"{n}k" for n in range(1, 40)), "900"]))
    schema = infer_kinds(table(weights), ["x"]).schema
    np.testing.assert_array_equal(schema.apply(table(["70kg", "150 lb", "5"]))["x"], [70, NAN, 5])


def test_birth_years_of_two_digits_are_not_spread_over_two_centuries():
    with pytest.raises(UserError, match="four digits"):
        typed(table([f"1/31/{year}" for year in range(50, 99)]))


def test_a_postcode_that_lost_its_zero_is_still_known():
    schema = infer_kinds(table(["01067", "10115"] * 15), ["x"]).schema
    assert schema.apply(table([1067, 10115]))["x"].tolist() == ["01067", "10115"]


def test_a_schema_types_a_later_table_and_tells_what_it_could_not_read():
    frame = pd.DataFrame(
        {0: [*np.arange(11) / 2, "oops"], "City": ["Rome", "rome", "Rome", "Oslo"] * 3}
    )
    inferred = infer_kinds(frame.assign(other=1.5), [0, "City", "other"])
    schema = inferred.schema
    assert "'0' has 1 cell with no usable number, taken as missing: 'oops'." in inferred.notes
    later = schema.apply(pd.DataFrame({"city": [" ROME", "Bern", "?"], "0": ["1,5", "x", ""]}))
    assert later["City"].tolist() == ["Rome", "Bern", None]
    np.testing.assert_array_equal(later["0"], [1.5, NAN, NAN])
    assert [note.rpartition(": ")[2] for note in later.attrs["notes"]] == ["'x'.", "'Bern'."]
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
    schema = Schema.from_json(json.loads(stored))
    frame = table([0, 0], ";", n=["1.234", "90+"], d="02/01/1970", e="25570", c="1")
    expected = [[1234, 31, 1, "True"], [-1, 31, 1, "True"]]
    assert schema.apply(frame).fillna(-1).to_numpy().tolist() == expected


def test_labels_keep_the_commonest_spelling():
    column = pd.Series([">50K", "> 50k", ">50K", ">50K.", "<=50K", "?", None])
    labels = read_labels(column, "income")
    assert labels_of(column) == [*[">50K"] * 4, "<=50K", None, None]
    assert "'> 50k', '>50K.' as '>50K'" in labels.notes[0]
    assert "missing in 2 rows" in labels.notes[1]
    assert labels.classes.codes(cells_of(["<=50k.", "other"])).tolist() == [0, -1]
    assert labels_of(["10", "+1", "-1", "10.0"]) == ["10", "+1", "-1", "10"]
    assert labels_of(["Y", "y", "Y", "n", "N", "N"] * 9)[:6] == [*"YYYNNN"]
    assert labels_of([1.234, 0.5] * 5) == ["1.234", "0.5"] * 5
    truths = read_labels(pd.Series([True, False]), "y").classes
    assert truths.codes(cells_of([0, 1.0])).tolist() == [0, 1]
    assert len({*labels_of(np.arange(5000) % 1000)}) == 1000


@pytest.mark.parametrize(
    "values",
    [
        ["250.1", "250.10", "401.9"],
        ["250", "250.0", "250.00", "401.9"],
        ["1", "01", "001"],
        ["A", "a", "B"],
        ["AA", "Aa", "aa"],
        ["Aaa", "AAA", "B+"],
        ["EU", "NA", "APAC"],
        ["Na", "K", "Cl"],
    ],
)
def test_distinct_values_stay_distinct(values):
    column = values * 10
    assert labels_of(column) == groups_of(column) == column
    assert typed(table(column), "code") == column
    if not values[0][0].isdigit():
        assert typed(table(column)) == column


def test_na_is_missing_among_answers_and_asked_about_among_names():
    assert labels_of(["yes", "no", "NA"] * 10)[:3] == ["yes", "no", None]
    assert labels_of(["0", "1", "NA"] * 10)[:3] == ["0", "1", None]
    regions = ["Europe", "Asia", "NA"]
    with pytest.raises(UserError, match=r"'NA' in 10 rows.*--kind y=code.*--kind y=category"):
        labels_of(regions * 10)
    assert labels_of(regions * 10, "code")[:3] == regions
    assert labels_of(regions * 10, "category")[:3] == ["Europe", "Asia", None]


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
        labels_of(values)


def test_groups_are_values_or_quartiles_and_the_missing_are_one():
    assert groups_of(["F", "f", "F", "M", ""]) == ["F", "F", "F", "M", "(missing)"]
    ages = pd.Series(groups_of([*range(1, 101), None])).value_counts(sort=False)
    assert list(ages.index[:2]) == ["up to 25", "over 25, up to 50"]
    assert ages.tolist() == [25, 25, 25, 25, 1]
    coded = groups_of(["<0.5", *map(str, range(2, 90)), "90+"])
    assert (coded[0], coded[-1]) == ("up to 23", "over 67")
    assert {*groups_of([*range(30), *[99] * 200])} == {"up to 29", "over 29"}
    assert groups_of(["31/01/2024", "01/02/2024"]) == ["2024-01-31", "2024-02-01"]
    assert groups_of([f"00:{n:02}:00" for n in range(41)])[0] == "up to 00:10:00"
    with pytest.raises(UserError, match="one value only"):
        groups_of(["north", "North"])
    with pytest.raises(UserError, match="1,001 values, and the limit is 1,000"):
        groups_of([f"g{n}" for n in range(1001)])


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
