"""Users' own image folders and tables."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from biaslab._errors import UserError
from biaslab.data.own.loading import image_folder, table_corpus

TEXTS = ['Très "bon", café', "bad; very\nbad", "N/A", "=1+1", '"Quoted" first', "007"]
TABLE = pd.DataFrame(
    {"text": TEXTS, "label": [10, 2] * 3, "split": np.repeat(["train", "val", "test"], 2)}
)
CSV = TABLE.to_csv(index=False)
FORMS = {
    "plain.csv": CSV.encode(),
    "windows.csv": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "semicolons.csv": TABLE.to_csv(sep=";").encode("cp1252"),
    "unicode.txt": TABLE.to_csv(sep="\t", index=False).encode("utf-16"),
    "titled.csv": f"sep=,\nMy reviews,,\n\n{CSV},,\n\n".encode(),
    "headings.csv": CSV.replace("text,label,split", " Text , LABEL,Split").encode(),
    "floats.csv": CSV.replace(",10,train", ",10.0,train").encode(),
    "spelt.csv": CSV.replace("train", "Training").replace(",val", ", dev").encode(),
    "codes.csv": CSV.replace("train", "0").replace("val", "1").replace("test", "2").encode(),
    "joined.csv": CSV.replace("N/A", "text,label,split\nN/A").encode(),
    "zipped.csv.gz": gzip.compress(CSV.encode()),
    "lines.jsonl": TABLE.to_json(orient="records", lines=True).encode(),
    "array.json": json.dumps(TABLE.to_dict("records"), indent=1).encode(),
    "columns.parquet": TABLE.astype({"split": "category"}).to_parquet(),
}


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return table_corpus(tmp_path / name, **{"text": "text", "label": "label", **options})


def texts(corpus):
    return [text for rows in corpus.splits.values() for text in rows.inputs]


def write_images(root, paths):
    for number, path in enumerate(paths):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2), number).save(root / path, "PNG")


@pytest.mark.parametrize("name", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(name, tmp_path):
    corpus = read(tmp_path, FORMS[name], name, split="split")
    assert texts(corpus) == TEXTS
    assert corpus.classes == ("2", "10")
    assert [rows.y.tolist() for rows in corpus.splits.values()] == [[1, 0]] * 3
    assert ("Windows-1252" in corpus.description) == (name == "semicolons.csv")


def test_a_quote_in_an_unquoted_tsv_swallows_no_rows(tmp_path):
    written = ['"opens', "between", 'closes"', "d", "e", "f"]
    lines = [f"{label}\t{text}\n" for label, text in zip("ababab", written, strict=True)]
    assert sorted(texts(read(tmp_path, "label\ttext\n" + "".join(lines)))) == sorted(written)


def test_spellings_of_a_class_or_group_are_merged_across_files(tmp_path):
    for name, rows in {"train": "a,Cat,X\nb,dog,y\n" * 2, "val": "c,cat ,x\nd,DOG.,y\n"}.items():
        (tmp_path / name).write_text(rows)
    (tmp_path / "test").write_text("e,Cat,X\nf,dog,y\n")
    files = {name: tmp_path / name for name in ("train", "val", "test")}
    corpus = table_corpus(files, text="t", label="y", group="g", columns=["t", "y", "g"])
    assert corpus.classes == ("Cat", "dog")
    assert corpus.splits["val"].groups.tolist() == [0, 3]
    assert "'cat' as 'Cat'; 'DOG.' as 'dog'" in corpus.description


def test_half_an_emoji_in_json_costs_one_character(tmp_path):
    content = FORMS["lines.jsonl"].replace(b"007", b"007\\ud83d")
    assert texts(read(tmp_path, content, split="split")) == [*TEXTS[:-1], "007?"]


def test_another_encoding_and_separator_can_be_named(tmp_path):
    content = TABLE.assign(text=list("абвгде")).to_csv(sep="~").encode("cp1251")
    corpus = read(tmp_path, content, split="split", encoding="cp1251", separator="~")
    assert texts(corpus) == list("абвгде")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CSV, {"label": "lable"}, "no column 'lable'. Did you mean 'label'"),
        (CSV.replace("N/A,10", "N/A,"), {}, "line 5: 'label' is empty"),
        (CSV.replace("N/A", "one, two"), {}, "line 5 has 4 fields, but the header has 3"),
        (CSV.replace("007", '"007'), {}, "line 8 has a quote that is not closed"),
        (CSV.replace("2,val", "2,extra"), {"split": "split"}, "line 6: 'extra' is no split"),
        (CSV.replace("split", "label"), {}, "2 columns named 'label'"),
        (CSV.replace(",10,", ",2,"), {}, "only the class '2'"),
        (CSV.replace("train", "val"), {"split": "split"}, "no train split"),
        (CSV, {"split": "split", "id": "label"}, "id '10' are in train and val and test"),
        (CSV, {"metric": "worst_group_accuracy"}, "needs groups"),
        (CSV, {"metric": "auc"}, "no metric 'auc'"),
        (CSV, {"group": "label"}, "cannot also be"),
        (CSV, {"image": "text"}, "one column of inputs"),
        (CSV, {"val_share": 0.9}, "less than 1"),
        (CSV, {"encoding": "ascii"}, "not text in ascii"),
        ("text,label\na,0.31\nb,0.72\n", {}, "too few unrelated rows"),
        ("text,label\n,0\n,1\n", {}, "Every text .* is empty"),
        ("text,label\n", {}, "has no rows"),
        ("", {}, "has no rows"),
        ('{"text": "a", "label": 1}\n{"text": "b"\n', {}, "line 2 is not valid JSON"),
        ('{"text": "a", "label": [1, 2]}\n', {}, "line 1: 'label' holds a list"),
        (FORMS["zipped.csv.gz"][:-9], {}, "cannot be read"),
        (FORMS["columns.parquet"][:-9], {}, "cut off or damaged"),
        (b"PK\x03\x04", {}, "zip archive, or a workbook that is damaged"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_a_bad_table_gets_its_place_and_cause(content, options, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content, **options)


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("007,2", "007,NaN", "not as a missing one"),
        ("007", "=1+1", "in two splits: 1"),
        ("007", "", "empty text, which were kept: 1"),
        ("007,2", "007,10", "test split has no rows of the class '2'"),
    ],
)
def test_doubtful_rows_are_kept_with_a_warning(old, new, warning, tmp_path):
    with pytest.warns(UserWarning) as caught:
        corpus = read(tmp_path, CSV.replace(old, new), split="split")
    assert any(warning in str(each.message) for each in caught)
    assert warning in corpus.description
    assert len(texts(corpus)) == 6


def test_missing_splits_keep_each_groups_share(tmp_path):
    cell = np.repeat(range(4), [100, 3, 10, 50])
    table = pd.DataFrame({"text": range(163), "label": cell // 2, "a": cell % 2, "b": "x"})
    table["site"] = table["text"] % 3
    corpus = read(tmp_path, table.to_csv(), group=["a", "b"], environment="site", test_share=0.3)
    counts = [np.bincount(rows.groups).tolist() for rows in corpus.splits.values()]
    assert counts == [[50, 1, 5, 25], [20, 1, 2, 10], [30, 1, 3, 15]]
    assert sorted(map(int, texts(corpus))) == list(range(163))
    assert (corpus.metric, corpus.group_names[1]) == ("worst_group_accuracy", "0, a=1, b=x")
    rows = corpus.splits["test"]
    assert rows.environment.tolist() == [int(text) % 3 for text in rows.inputs]
    orders = [texts(read(tmp_path, table.to_csv(), seed=seed)) for seed in (0, 0, 1)]
    assert orders[0] == orders[1] != orders[2]


def test_related_rows_stay_on_one_side(tmp_path):
    # Rows 4k to 4k + 3 are two ids, joined by a text that is in both.
    row = np.arange(200)
    table = pd.DataFrame({"text": row - (row % 4 == 2), "label": row % 2, "pair": row // 2})
    corpus = read(tmp_path, table.to_csv(), id="pair")
    families = [{int(text) // 4 for text in rows.inputs} for rows in corpus.splits.values()]
    assert [len(family) for family in families] == [30, 10, 10]
    assert len(set.union(*families)) == 50


def test_each_split_may_be_a_file(tmp_path):
    files = {name: tmp_path / f"{name}.csv" for name in ("train", "dev", "test")}
    for number, file in enumerate(files.values()):
        TABLE[2 * number : 2 * number + 2].to_csv(file)
    assert texts(table_corpus(files, text="text", label="label")) == TEXTS


def test_image_paths_may_be_absolute_or_from_windows(tmp_path):
    write_images(tmp_path, [f"my photos/{number}.png" for number in range(6)])
    paths = ["my photos\\0.png", "./my photos/1.png", tmp_path / "my photos/2.png"]
    table = TABLE.assign(path=paths + [f"my photos/{number}.png" for number in (3, 4, 5)])
    options = {"text": None, "image": "path", "split": "split"}
    splits = read(tmp_path, table.to_csv(), **options).splits.values()
    assert [image.getpixel((0, 0))[0] for rows in splits for image in rows.inputs] == [*range(6)]
    assert all(path.startswith("my photos/") for rows in splits for path in rows.inputs.paths)
    (tmp_path / "my photos/4.png").unlink()
    with pytest.raises(UserError, match=r"line 7: the image .*4\.png does not exist"):
        read(tmp_path, table.to_csv(), **options)


def test_a_folder_of_classes_is_split_and_other_files_are_counted(tmp_path):
    paths = [f"{name}/{number}.JPG" for name in ("cat", "dog/young") for number in range(10)]
    write_images(tmp_path, [*paths, "cat/._0.JPG", "__MACOSX/cat/0.JPG", "cat/photo.heic"])
    corpus = image_folder(tmp_path)
    assert corpus.classes == ("cat", "dog")
    assert [np.bincount(rows.y).tolist() for rows in corpus.splits.values()] == [
        [6, 6],
        *[[2, 2]] * 2,
    ]
    assert "not images: 1, such as cat/photo.heic" in corpus.description
    for rows in corpus.splits.values():
        assert [image.getpixel((0, 0))[0] // 10 for image in rows.inputs] == rows.y.tolist()


def test_a_folder_of_splits_keeps_them_and_follows_links(tmp_path):
    write_images(
        tmp_path, [f"{s}/{c}/{n}.png" for s in ("set/Train", "far") for c in "ab" for n in range(5)]
    )
    (tmp_path / "set/valid").symlink_to(tmp_path / "far")
    splits = image_folder(tmp_path / "set").splits
    found = {
        name: {path.split("/")[0] for path in rows.inputs.paths} for name, rows in splits.items()
    }
    assert found == {"train": {"Train"}, "val": {"valid"}, "test": {"Train"}}
    (tmp_path / "far/a/loop").symlink_to(tmp_path / "set")
    with pytest.raises(UserError, match="loop links to a folder that it is inside"):
        image_folder(tmp_path / "set")


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ([], "holds no images"),
        (["a/0.png", "b/0.png", "1.png"], r"1\.png is in no class's folder"),
        (["train/a/0.png", "test/0.png"], r"test/0\.png is in no class's folder"),
        (["train/a/0.png", "extra/a/0.png"], "extra is no split"),
        (["all/a/0.png", "all/b/0.png"], "only the class 'all'"),
    ],
)
def test_a_bad_folder_is_explained(paths, message, tmp_path):
    write_images(tmp_path, paths)
    with pytest.raises(UserError, match=message):
        image_folder(tmp_path)
