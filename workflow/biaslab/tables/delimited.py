"""Choose a text's separator, and have pandas split it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab.tables.layout import HEAD, hits
from biaslab.tables.limits import MAX_COLUMNS, check_shape

_SEPARATORS = "\t;,| "
_QUOTED, _UNCLOSED = "\ue000", "\ue001"


def choose_separator(
    text: str, columns: Sequence[str], names: Sequence[str] | None, given: str | None
) -> str:
    """The one that finds the wanted columns, or else gives the most rows of one width."""
    if given is not None:
        given = "\t" if given in ("\\t", "tab") else given
        if len(given) != 1 or given in '"\r\n':
            raise UserError(f"separator must be one character, such as ';', not {given!r}.")
        return given
    if declared := re.match(r'"?sep=([^"\n])"?[^\w\n]*\n', text):
        return declared[1]
    # The csv module takes no longer field.
    head = re.match(rf"(\s*.*){{,{20 * HEAD}}}", text[: csv.field_size_limit()])
    lines = [line.strip(" ") for line in head[0].split("\n")] if head else []

    def score(separator: str) -> tuple[float, ...]:
        records = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [cells for cells in records if "".join(cells).strip()][:HEAD] or [[]]
        width, count = Counter(map(len, rows[::-1])).most_common(1)[0]
        if names:
            return width == len(names), width > 1 and separator != " ", count
        found = max(hits(cells[:MAX_COLUMNS], columns) for cells in rows[: HEAD // 2])
        if separator == " ":
            # Spaces also part the words of a title or a text, so they count only in even rows.
            is_even = width > 1 and count >= max(len(rows) - (len(rows[0]) == width - 1), 2)
            return found * is_even, is_even / 2, 0
        return found, width > 1, count, separator == "," and width == 1

    return max(_SEPARATORS, key=score)


def read_delimited(text: str, separator: str, origin: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Every record's cells, indexed by the line where it begins, and its number of fields."""
    # Counting takes a moment, where reading a file past the limits would take minutes.
    check_shape(text.count("\n") - 1, 0, origin)
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text)
    text = text.replace("\0", "").removesuffix("\n") + "\n"
    records = _outline(text, separator)
    if is_unquoted := separator == "\t" and _quotes_nothing(text, records):
        records = _records(text)
    lines = 1 + np.r_[0, np.cumsum(1 + records.str.count("\r").to_numpy(int))[:-1]]
    if (unclosed := records.str.contains(_UNCLOSED, regex=False).to_numpy()).any():
        raise UserError(
            f"{origin}, line {lines[unclosed][0]} has a quote that is not closed where its field "
            'ends. Close it, and write a quote inside a quoted field as "".'
        )
    gap = " +" if separator == " " else re.escape(separator)
    widths = records.str.count(gap).to_numpy(int) + records.str.strip(" ").ne("").to_numpy(bool)
    # R names its rows in a first column, for which its header has no field.
    name = rf"({_QUOTED}|\d+{gap})" if separator.isspace() else _QUOTED
    is_named = records[widths > 0].str.match(f"{name}.*[^{re.escape(separator)}]$").iloc[1:].all()
    if is_named and {*widths[1:]} - {0} == {widths[0] + 1}:
        text, widths[0] = f'""{separator}{text}', widths[0] + 1
    check_shape(int(np.count_nonzero(widths)) - HEAD, max(widths.max(), 1), origin)
    grid = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        names=range(max(widths.max(), 1)),
        dtype="string[pyarrow]",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
        engine="c" if separator.isascii() else "python",
    )
    return grid.fillna("").set_axis(pd.Index(lines, name="line")), widths


def _outline(text: str, separator: str) -> pd.Series:
    """The records, with a mark for each quoted field and \\r for each line end inside one.

    pandas tells no record's line or width, and lets a stray quote swallow the rows after it.
    """
    text = text.replace(_QUOTED, "x").replace(_UNCLOSED, "x")
    if '"' not in text:
        return _records(text)
    inside, padding = f"[^{re.escape(separator)}\n]", "" if separator == " " else " *"
    field = rf'(?<!{inside}){padding}"([^"]*+(?:""[^"]*+)*+"{padding}(?!{inside}))?'
    return _records(
        re.sub(field, lambda m: _QUOTED + "\r" * m[1].count("\n") if m[1] else _UNCLOSED, text)
    )


def _records(text: str) -> pd.Series:
    return pd.Series(text.split("\n")[:-1], dtype="string[pyarrow]")


def _quotes_nothing(text: str, outline: pd.Series) -> bool:
    """Many TSV files do not. Their lines are even as they stand, and quotes would spoil that."""
    if not outline.str.contains(f"[\r{_UNCLOSED}]").any():
        return False
    lines = _records(text)
    tabs = lines[lines.str.strip() != ""].str.count("\t").to_numpy(int)
    return tabs[-1] > 0 and bool((tabs[np.argmax(tabs >= tabs[-1]) :] == tabs[-1]).all())
