"""Seeded random tables, and the forms in which people save them."""

import csv
import gzip
import io
import json

import numpy as np
import pandas as pd

WORDS = ["Zürich", "a, b", "x; y", 'say "hi"', "<b>$1</b>", "{0}", "it's", "a|b", "None", "5 €"]
KINDS = {
    "customer id": "identifier",
    "count": "number",
    "amount": "number",
    "ratio": "number",
    "place <$x>": "category",
    "member": "category",
    "joined": "date",
    "remark": "text",
    "version": "constant",
    "unused": "empty",
}


def random_table(seed):
    """Python values, with None for the missing ones."""
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(30, 50))

    def gaps(values):
        return [None if rng.random() < 0.1 else value for value in values]

    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, rows), "D")
    columns = {
        "customer id": rng.permutation(10 * rows)[:rows].tolist(),
        "count": gaps(rng.integers(-500, 900_000, rows).tolist()),
        "amount": gaps(rng.normal(0, 5000, rows).round(2).tolist()),
        "ratio": rng.uniform(1, 9, rows).round(3).tolist(),
        "place <$x>": gaps(rng.choice(rng.choice(WORDS, 5, replace=False), rows).tolist()),
        "member": gaps((rng.random(rows) < 0.5).tolist()),
        "joined": gaps(days.date),
        "remark": [f'Row {row} says,\n"{rng.choice(WORDS)}" at length' for row in range(rows)],
        "version": [7] * rows,
        "unused": [None] * rows,
        "label": rng.choice([["<=50K", ">50K"], [-1, 1], ["+", "-"]][seed % 3], rows).tolist(),
        "split": rng.choice(["train", "val", "test"], rows).tolist(),
    }
    return pd.DataFrame(
        {name: columns[name] for name in rng.permutation([*columns]).tolist()}, dtype=object
    )


def delimited(
    table,
    separator=",",
    *,
    decimal=".",
    thousands="",
    dates="%Y-%m-%d",
    missing="",
    header=True,
    **dialect,
):
    def cell(value):
        if value is None:
            return missing
        if type(value) in (int, float):
            return f"{value:,}".translate({ord(","): thousands, ord("."): decimal})
        return value.strftime(dates) if hasattr(value, "strftime") else str(value)

    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, **dialect)
    writer.writerows([table.columns] * header)
    writer.writerows(map(cell, row) for row in table.to_numpy())
    return text.getvalue()


def workbook(**sheets):
    from openpyxl import Workbook

    book, content = Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def grid(table):
    return [list(table.columns), *table.to_numpy().tolist()]


def padded(table):
    return delimited(table, "\x1f", quoting=csv.QUOTE_ALL).replace("\x1f", "  ,  ")


def json_lines(table):
    return "".join(json.dumps(row, default=str) + "\n" for row in table.to_dict("records"))


FORMS = {
    "plain.csv": delimited,
    "marked.csv": lambda t: delimited(t, missing="N/A").encode("utf-8-sig"),
    "american.csv": lambda t: delimited(t, thousands=",", dates="%m/%d/%Y", missing="?"),
    "german.csv": lambda t: delimited(t, ";", decimal=",", dates="%d.%m.%Y").encode("cp1252"),
    "grouped.csv": lambda t: delimited(t, ";", decimal=",", thousands=".", dates="%d/%m/%y"),
    "french.csv": lambda t: delimited(t, decimal=",", thousands="\u202f", dates="%d %b %Y"),
    "unicode.txt": lambda t: delimited(t, "\t").encode("utf-16"),
    "unmarked.txt": lambda t: delimited(t, "\t", dates="%B %d, %Y").encode("utf-16-be"),
    "pipes.txt": lambda t: delimited(t, "|", dates="%Y-%m-%dT01:00:00+01:00", missing="NULL"),
    "padded.csv": padded,
    "titled.csv": lambda t: f"Export, all rows\nlabel,see below\n\n{delimited(t)},,,\n\n",
    "spaced.csv": lambda t: delimited(t, lineterminator="\r\r\n"),
    "headerless.data": lambda t: "|made in 1996\n" + delimited(t, header=False),
    "zipped.csv.gz": lambda t: gzip.compress(delimited(t).encode()),
    "lines.jsonl": json_lines,
    "columns.parquet": lambda t: t.to_parquet(),
    "floats.parquet": lambda t: t.astype(
        {"count": float, "ratio": "f4", "joined": "M8[ns]"}
    ).to_parquet(),
    "book.xlsx": lambda t: workbook(data=grid(t)),
    "titled.xlsx": lambda t: workbook(
        about=[["Nothing here"]],
        data=[[], [None, "Export"], [], *([None, *row] for row in grid(t))],
    ),
}


def saved(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name
