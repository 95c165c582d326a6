"""Every form of one table gives the same values."""

from datetime import date

import pandas as pd
import pytest
from table_forms import FORMS, KINDS, random_table, saved

from biaslab._errors import UserError
from biaslab.tables.kinds import infer_kinds
from biaslab.tables.reading import read_table
from biaslab.tables.schema import Schema
from biaslab.tables.targets import read_groups, read_labels, read_splits


def read(table, form, folder, columns):
    names = list(table.columns) if form.startswith("headerless") else None
    return read_table(saved(folder, FORMS[form](table), form), columns, names=names)


def expected(table):
    def texts(name):
        return pd.Series([None if v is None else str(v) for v in table[name]], dtype=object)

    typed = table[["count", "amount", "ratio"]].astype(float).reset_index(drop=True)
    days = (pd.to_datetime(table["joined"]) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    others = {name: texts(name) for name in ("place <$x>", "member")}
    return typed.assign(**others, joined=days.to_numpy())


def assert_typed(typed, table):
    pd.testing.assert_frame_equal(typed.reset_index(drop=True), expected(table), check_exact=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", FORMS)
def test_a_random_table_reads_back(form, seed, tmp_path):
    table = random_table(seed)
    frame = read(table, form, tmp_path, ["label", "split"])
    inferred = infer_kinds(frame, KINDS)
    assert list(frame.columns) == list(table.columns)
    assert inferred.kinds == KINDS
    assert_typed(inferred.schema.apply(frame), table)
    labels = read_labels(frame["label"], "label")
    assert labels.classes.spellings == tuple(map(str, sorted(set(table["label"]))))
    assert [labels.classes.spellings[code] for code in labels.codes] == list(
        map(str, table["label"])
    )
    assert read_splits(frame["split"], "split").tolist() == table["split"].tolist()
    for name in ("place <$x>", "member", "amount", "joined"):
        (codes, names, _), (clean, clean_names, _) = (read_groups(t, name) for t in (frame, table))
        assert (names, codes.tolist()) == (clean_names, clean.tolist())


def stored_schema(table, form, folder):
    return Schema.from_json(infer_kinds(read(table, form, folder, []), KINDS).schema.to_json())


def read_row(schema, row, form, folder):
    return schema.apply(read(row.drop(columns="label"), form, folder, ["amount"]))


@pytest.mark.parametrize("trained_on", ["plain.csv", "grouped.csv"])
def test_a_stored_schema_reads_one_row_of_any_form(trained_on, tmp_path):
    table = random_table(3)
    schema = stored_schema(table, trained_on, tmp_path)
    rows = table.dropna(subset=["joined", "count", "amount"])
    # Only a day above 12 shows the order of a date's parts.
    rows = rows[[day.day > 12 for day in rows["joined"]]]
    for number, form in enumerate(FORMS):
        one = rows.iloc[[number % len(rows)]]
        assert_typed(read_row(schema, one, form, tmp_path), one)


def test_one_row_with_two_readings_follows_training_or_is_refused(tmp_path):
    table = random_table(3)
    one = table.iloc[[0]].assign(joined=date(2024, 1, 2), amount=0.5, count=7)
    day_first = stored_schema(table, "grouped.csv", tmp_path)
    typed = read_row(day_first, one, "american.csv", tmp_path)
    assert typed["joined"].item() == (date(2024, 2, 1) - date(1970, 1, 1)).days
    assert "day first" in " ".join(typed.attrs["notes"])
    with pytest.raises(UserError, match="may have the day or the month first"):
        read_row(stored_schema(table, "plain.csv", tmp_path), one, "american.csv", tmp_path)
