"""Every form of one table gives the same values."""

import numpy as np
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


@pytest.mark.parametrize("trained_on", ["plain.csv", "grouped.csv"])
def test_a_stored_schema_reads_one_row_of_any_form_or_says_why_not(trained_on, tmp_path):
    table = random_table(3)
    stored = infer_kinds(read(table, trained_on, tmp_path, []), KINDS).schema.to_json()
    schema, rng, refused = Schema.from_json(stored), np.random.default_rng(0), []
    for form in FORMS:
        for row in rng.choice(len(table), 2):
            one = table.iloc[[row]]
            try:
                typed = schema.apply(read(one.drop(columns="label"), form, tmp_path, ["amount"]))
            except UserError as error:
                assert "may have" in str(error)
                refused.append(form)
                continue
            # Nothing in one row such as 01/02/2024 shows that the order changed since training.
            day = one["joined"].item()
            if (trained_on, form) == ("grouped.csv", "american.csv") and day and day.day <= 12:
                one = one.assign(joined=day.replace(month=day.day, day=day.month))
                assert day.day == day.month or "day first" in " ".join(typed.attrs["notes"])
            assert_typed(typed, one)
    assert set(refused) <= {"american.csv", "grouped.csv"}
