"""Split delimited text into records, with whichever separator it has."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, islice

from biaslab._errors import UserError
from biaslab.data._table_body import Record, filled
from biaslab.data._table_layout import HEAD, hits
from biaslab.data._table_limits import MAX_CELLS, MAX_COLUMNS, check_shape

_SEPARATORS = "\t;,| "


def lines_of(text: str) -> Iterator[str]:
    # splitlines also breaks at characters that texts hold, and StringIO takes 4 bytes for each.
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def choose_separator(
    text: str, columns: Sequence[str], names: Sequence[str] | None, given: str | None
) -> str:
    """The one that finds the wanted columns, or else gives the most rows of one width."""
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    if given is not None:
        given = "\t" if given in ("\\t", "tab") else given
        if len(given) != 1 or given in '"\r\n':
            raise UserError(f"separator must be one character, such as ';', not {given!r}.")
        return given
    if declared := re.match(r'"?sep=([^"\n])"?[^\w\n]*\n', text):
        return declared[1]
    lines = list(islice(filter(str.strip, lines_of(text)), 20 * HEAD))

    def score(separator: str) -> tuple[float, ...]:
        reader = csv.reader(_trimmed(lines, separator), delimiter=separator, skipinitialspace=True)
        rows = [cells for cells in islice(reader, HEAD) if filled(cells)] or [[]]
        width, count = Counter(map(len, rows[::-1])).most_common(1)[0]
        if names:
            return width == len(names), width > 1 and separator != " ", count
        tops = rows[: HEAD // 2 if width <= MAX_COLUMNS else 1]
        found = max(hits(cells[:MAX_COLUMNS], columns) for cells in tops)
        if separator == " ":
            # Spaces also part the words of a title or a text, so they count only in even rows.
            is_even = width > 1 and count == len(rows) > 1
            return found * is_even, is_even / 2, 0
        return found, width > 1, count, separator == "," and width == 1

    return max(_SEPARATORS, key=score)


def delimited_records(text: str, separator: str, origin: str) -> Iterator[Record]:
    # Counting takes a moment, where reading a file past the limits would take minutes.
    if (lines := text.count("\n") - 1) > 0:
        check_shape(lines, 0, origin)
        if separator != " " and (fields := text.count(separator) + lines) > MAX_CELLS:
            check_shape(lines, fields // lines, origin)

    def read(*, quotes: bool) -> Iterator[Record]:

        reader = csv.reader(
            _trimmed(lines_of(_unpadded(text, separator) if quotes else text), separator),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise UserError(
                f"{origin}, line {line} has a quote that is not closed where its field ends. "
                'Close it, and write a quote inside a quoted field as "".'
            ) from None

    # Many TSV files quote nothing. There a text that opens with a quote must swallow no rows.
    if separator == "\t" and '"' in text:
        widths = [len(cells) for _, cells in read(quotes=False) if filled(cells)]
        if len(set(dropwhile(lambda width: width < widths[-1], widths))) == 1 and widths[-1] > 1:
            with suppress(UserError):
                if sum(1 for _, cells in read(quotes=True) if filled(cells)) == len(widths):
                    return read(quotes=True)
            return read(quotes=False)
    return read(quotes=True)


def _trimmed(lines: Iterable[str], separator: str) -> Iterable[str]:
    return (line.strip(" \n") + "\n" for line in lines) if separator == " " else lines


def _unpadded(text: str, separator: str) -> str:
    """Without spaces after closing quotes, which strict parsing takes for a stray quote."""
    mark = re.escape(separator)
    if separator == " " or not re.search(rf'" +(?:{mark}|$)', text, re.MULTILINE):
        return text
    return re.sub(rf'((?:^|{mark}) *"[^"]*+(?:""[^"]*+)*+") *', r"\1", text, flags=re.MULTILINE)
