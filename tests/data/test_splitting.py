"""The one splitter: what counts as related, and that no draw divides it."""

import itertools

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from biaslab.data import image_folder, mnist_digits, table_corpus
from biaslab.data.splitting.copies import row_copies, text_copies, vector_copies
from biaslab.data.splitting.draws import Related, deal_folds, split_off
from biaslab.data.splitting.related import find_related
from biaslab.methods import LabelledRows
from biaslab.methods.training.sets import split_off as split_rows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def labels(copies):
    return copies.labels(np.zeros(len(copies.exact), int))


def related_in(table, y, others=None):
    columns = table.reset_index(drop=True).rename(columns=str)
    columns = columns.assign(**{name: np.asarray(v) for name, v in (others or {}).items()})
    return find_related(np.asarray(y), labels(row_copies(table)), table, columns, [])


def same_partition(first, second):
    return np.array_equal(pd.factorize(np.asarray(first))[0], pd.factorize(np.asarray(second))[0])


def test_a_split_takes_its_share_of_rows_and_leaves_a_huge_unit_in_training(rng):
    units = np.r_[np.zeros(400, int), 1 + np.arange(600) // 3]
    for _ in range(20):
        held = split_off(np.zeros(1000, int), 0.2, rng, related=Related(units))
        assert (held.sum(), held[:400].sum()) == (201, 0)
        assert not set(units[held]) & set(units[~held])


def test_folds_divide_each_group_and_no_unit(rng):
    groups, units = np.repeat([0, 1], [190, 10]), np.arange(200) // 2
    folds = deal_folds(groups, units, 5, rng)
    assert pd.crosstab(groups, folds).to_numpy().tolist() == [[38] * 5, [2] * 5]
    assert (folds[::2] == folds[1::2]).all()
    assert (folds != deal_folds(groups, units, 5, rng)).any()


def test_a_method_halves_rows_without_dividing_related_ones():
    ids = np.arange(80) // 4
    held = split_rows(LabelledRows(np.zeros((80, 1)), ids % 2, ids=ids), 0.5, seed=0).numpy()
    assert held.sum() == 40 and not set(ids[held]) & set(ids[~held])


@pytest.mark.parametrize("times", [2, 11, 200])
@pytest.mark.parametrize("form", ["floats", "one float", "bits", "words"])
def test_copies_of_a_row_are_found_however_many(form, times, rng):
    table = pd.DataFrame(
        {
            "floats": rng.normal(size=(60, 5)),
            "one float": rng.normal(size=(60, 1)),
            "bits": 1.0 * (rng.permutation(4096)[:60, None] >> np.arange(12) & 1),
            "words": np.array([*"abcdefgh"], object)[rng.integers(8, size=(60, 8))],
        }[form]
    )
    original = rng.permutation(np.arange(60).repeat(times))
    assert same_partition(labels(row_copies(table.iloc[original])), original)


@pytest.mark.parametrize("whole", [False, True])
def test_a_copy_may_differ_in_a_status_and_a_date(whole, rng):
    values = 1.0 * rng.integers(100, size=(60, 4)) if whole else rng.normal(size=(60, 2))
    table = pd.DataFrame(values).iloc[[*range(60)] * 20]
    table = table.assign(status=rng.choice([*"abc"], 1200), loaded=rng.uniform(size=1200))
    assert same_partition(labels(row_copies(table, ["loaded"])), table.index)


@pytest.mark.parametrize("form", ["three categories", "many cells", "doses", "code and name"])
def test_few_possible_rows_are_no_copies(form, rng):
    levels = rng.integers(60, size=2000).astype(str)
    table = {
        "three categories": pd.DataFrame(rng.integers(3, size=(2000, 3))).astype(str),
        "many cells": pd.DataFrame(rng.integers(5, size=(2000, 4))).astype(float),
        "doses": pd.DataFrame([*itertools.product(np.arange(8) / 3, np.arange(9) / 7)] * 20),
        "code and name": pd.DataFrame({"code": levels, "name": np.char.add("n", levels)}),
    }[form]
    assert len(np.unique(labels(row_copies(table)))) == len(table)


@pytest.mark.parametrize("width", [4, 300])
def test_copies_of_an_embedding_are_found(width, rng):
    original = rng.permutation(np.arange(40).repeat(3))
    assert same_partition(labels(vector_copies(rng.normal(size=(40, width))[original])), original)


def test_a_text_is_related_to_its_copies_and_edits_but_not_to_its_template(rng):
    texts = [" ".join(f"w{word}" for word in rng.integers(2000, size=30)) for _ in range(100)]
    forms = [f"Dear customer, your order is on its way to house {n:03}" for n in range(45)]
    edits = [f"{texts[3]} ref{n}" for n in range(20)]
    found = text_copies([*texts, *edits, *[texts[7].upper()] * 50, *forms])
    assert same_partition(labels(found), [*range(100), *[3] * 20, *[7] * 50, *range(200, 245)])


def test_identifiers_tie_rows_unless_they_chain_all_of_them(rng):
    person = rng.permutation(np.arange(150).repeat(4))
    others = {
        "product_id": rng.integers(110, size=600),
        "contact": [f"p{n}@shop.example" if n >= 40 else "unknown" for n in person],
    }
    table = pd.DataFrame(rng.normal(size=(600, 2)))
    units = related_in(table, person % 2, others).units
    assert same_partition(units, np.where(person >= 40, person, 1000 + np.arange(600)))


def drifting(rng, rows=1000):
    return pd.DataFrame(rng.normal(size=(rows, 3)).cumsum(0)), rng.integers(
        2, size=rows // 25
    ).repeat(25)


def test_drifting_rows_are_split_by_their_order_or_by_their_dates(rng):
    table, y = drifting(rng)
    last = np.arange(1000) >= 800
    related = related_in(table, y)
    assert split_off(y, 0.2, rng, related=related).tolist() == last.tolist()
    assert same_partition(related.blocks(), np.arange(1000) // 200)
    order, days = rng.permutation(1000), pd.date_range("2020-01-01", periods=1000).astype(str)
    for inputs in (table, pd.DataFrame(rng.normal(size=(1000, 3)))):
        related = related_in(inputs.iloc[order], y[order], {"when": days[order]})
        assert split_off(y[order], 0.2, rng, related=related).tolist() == last[order].tolist()


@pytest.mark.parametrize("name", ["s{}".format, float])
def test_several_sensors_on_one_clock_are_split_by_it(name, rng):
    tables = [
        drifting(rng, 200)[0].assign(sensor=name(n), time=1.0 * np.arange(200)) for n in range(5)
    ]
    table = pd.concat(tables).sample(frac=1, random_state=0, ignore_index=True)
    y = rng.integers(2, size=1000)
    held = split_off(y, 0.2, rng, related=related_in(table, y))
    assert held.tolist() == (table["time"] >= 160).tolist()


@pytest.mark.parametrize("name", ["time", "Time (s)", "time_ms", "createdAt"])
def test_a_number_that_is_named_like_a_time_orders_shuffled_rows(name, rng):
    (table, y), order = drifting(rng), rng.permutation(1000)
    related = related_in(table.iloc[order], y[order], {name: order})
    assert split_off(y[order], 0.2, rng, related=related).tolist() == (order >= 800).tolist()


def test_classes_recorded_one_after_another_each_give_their_end(rng):
    y = np.repeat([0, 1, 2, 3], 250)
    held = split_off(y, 0.2, rng, related=related_in(drifting(rng)[0], y))
    assert held.tolist() == (np.arange(1000) % 250 >= 200).tolist()


@pytest.mark.parametrize("key", [[], ["y"], ["x"], ["y", "x"], ["site"], ["site", "y"], ["day"]])
def test_a_sorted_file_is_no_time_series(key, rng):
    for rows in (100, 400, 5000):
        x, site, day = rng.normal(size=rows), rng.integers(20, size=rows), rng.permutation(rows)
        y = (day > rows / 2 if key == ["day"] else x + rng.normal(size=rows) > 0).astype(int)
        columns = {"x": x, "twin": x + rng.normal(size=rows) / 10, "y": y, "site": site.astype(str)}
        table = pd.DataFrame(columns | {"level": 5.0 * site + x, "day": 1.0 * day}).sort_values(key)
        assert related_in(table.drop(columns="y"), table["y"]).time is None


def test_a_study_keeps_copied_texts_and_one_persons_texts_together(tmp_path, rng):
    texts = [" ".join(f"w{word}" for word in rng.integers(5000, size=20)) for _ in range(60)]
    number = rng.permutation(np.arange(60).repeat(11))
    table = pd.DataFrame({"text": np.array(texts)[number], "y": number // 30, "user": number // 2})
    table.to_csv(tmp_path / "rows.csv", index=False)
    splits = table_corpus(tmp_path / "rows.csv", text="text", label="y").splits.values()
    users = [[texts.index(text) // 2 for text in rows.inputs] for rows in splits]
    assert [len(set(each)) for each in users] == [18, 6, 6] and len(set().union(*users)) == 30
    assert all(same_partition(rows.ids, each) for rows, each in zip(splits, users, strict=True))


def test_a_study_keeps_an_image_with_its_copies_under_any_name_size_or_format(tmp_path, rng):
    for number in range(30):
        (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        image = Image.fromarray(rng.integers(256, size=(5, 5, 3), dtype=np.uint8)).resize((96, 96))
        for name in ("one.png", "two.png", "three.bmp", "four.jpg"):
            image.save(folder / f"{number}-{name}")
        image.resize((64, 64)).save(folder / f"{number}-small.jpg", quality=70)
    splits = image_folder(tmp_path).splits.values()
    numbers = [{path[2:].split("-")[0] for path in rows.inputs.paths} for rows in splits]
    assert [len(each) for each in numbers] == [18, 6, 6] and len(set().union(*numbers)) == 30


def test_the_bundled_digits_have_no_copies():
    pixels = np.concatenate([split.x for split in mnist_digits().splits.values()])
    assert len(np.unique(pixels, axis=0)) == 5000
