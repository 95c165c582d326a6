"""Decide what kind each column of a table is."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab._phrases import counted, listed
from biaslab.tables.categories import ABSENT, Categories, find_categories
from biaslab.tables.cells import MISSING, MISSING_QUANTITY, Cells, cells_of, matching
from biaslab.tables.limits import check_shape
from biaslab.tables.names import plain_name, positions
from biaslab.tables.quantities import QUANTITIES, STYLES, Quantity, QuantityReader, Writing
from biaslab.tables.schema import Column, Schema

_ENOUGH_ROWS, _MANY_IDS, _FEW_PEOPLE, _WORDS_OF_TEXT = 20, 100, 5, 4
# Chinese, Japanese and Thai have no spaces, and a few characters to a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[\u0e00-\u0eff]{1,4}|[^\s\u3040-\u9fff\u0e00-\u0eff]+")
_SERIAL = r"(id|no\.?|nr\.?|nbr|num|number)"
_PERSON = "patient|person|user|customer|participant|employee|student|speaker|author|applicant"
_ID_NAME = re.compile(r"(.*[ .])?(id|uuid|guid)|id[ .].*|[psu]id|subject|name")
_PERSON_NAME = re.compile(
    rf"({_PERSON}|subject|client|member|account|household|pat|cust|subj|emp) ?({_SERIAL}|name|code)"
    rf"|{_PERSON}|id|ssn|mrn|((full|last) |sur)name"
)
_CONTACT_NAME = re.compile(r"e ?mail( address)?|(tele)?phone( number)?")
_SERIAL_NAME = re.compile(rf"(.* )?({_SERIAL}|key|code)")
_CODE_NAME = re.compile(r"(\w+ )?(zip ?(code)?|post(al)? ?code|plz|fips|code)")
_PLACE_NAME = re.compile(r"(.* )?(country|city|town|county|region|district|state)")
_PERSONAL = r"[^@\s]+@[^@\s]+\.\w+|[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3,}[[:xdigit:]]*"
_TREATMENTS = {
    "date": "Dates, used as a number of days",
    "duration": "Durations or times of day, used as a number of seconds",
    "text": "Left out as free text",
    "identifier": "Left out as identifiers, which name rows rather than describe them",
    "constant": "Left out for having one value only",
    "empty": "Left out for being empty",
}


@dataclass(frozen=True)
class Inferred:
    """`kinds` has every column, and `schema` those that a model can use."""

    kinds: dict[str, str]
    schema: Schema
    notes: list[str]


def infer_kinds(
    frame: pd.DataFrame, columns: Iterable[str], given: Mapping[str, str] | None = None
) -> Inferred:
    """`given` has the kinds that the user has set."""
    check_shape(*frame.shape, "The table")
    reader, notes, gaps = QuantityReader(frame), list[str](), []
    kinds, usable = dict[str, str](), dict[str, Column]()
    for label, position in positions(columns, frame.columns, "The table").items():
        name, cells, remarks = str(label), cells_of(frame.iloc[:, position]), list[str]()
        column = _column(cells, name, reader, (given or {}).get(name), remarks)
        kinds[name] = column if isinstance(column, str) else getattr(column, "kind", "category")
        if isinstance(column, str):
            continue
        usable[name], notes = column, notes + remarks
        missing = cells.among(MISSING_QUANTITY)
        if isinstance(column, Categories):
            missing = column.codes(cells) == ABSENT
        if count := cells.counts[missing].sum():
            markers = sorted(set(cells.where(missing)) - {""})
            gaps.append(f"{name!r} ({count:,}{f', written {listed(markers)}' if markers else ''})")
    if gaps:
        more = f" and {counted(len(gaps) - 20, 'more column')}" if len(gaps) > 20 else ""
        notes.append(f"Rows with missing values were kept: {', '.join(gaps[:20])}{more}.")
    for style in (",", "day", "month", "minutes"):
        if names := [n for n, column in usable.items() if getattr(column, "style", "") == style]:
            notes.append(f"Read {STYLES[style]}: {listed(names, 20)}.")
    if names := [name for name, column in usable.items() if _are_digits(column)]:
        notes.append(f"Codes of digits, used as categories: {listed(names, 20)}.")
    if units := [f"{n} ({c.unit})" for n, c in usable.items() if isinstance(c, Writing) and c.unit]:
        notes.append(f"Numbers with a unit: {listed(units, 20)}.")
    for kind, treatment in _TREATMENTS.items():
        if names := [name for name in kinds if kinds[name] == kind]:
            notes.append(f"{treatment}: {listed(names, 20)}.")
    return Inferred(kinds, Schema(usable), notes)


def _column(
    cells: Cells, name: str, reader: QuantityReader, kind: str | None, notes: list[str]
) -> Column | str:
    """How to read the column, or the kind for which it is left out."""
    if kind in ("identifier", "text"):
        return kind
    is_guess = kind is None
    if quantity := reader.detect(cells, name, kind) if is_guess or kind in QUANTITIES else None:
        if np.isnan(quantity.values).all():
            raise UserError(
                f"{name!r} holds no {kind}, but {listed(cells.texts[:4].to_pylist())}. "
                "Set another kind for it."
            )
        if (kind := kind or _kind_of_quantity(quantity, cells, name)) in QUANTITIES:
            notes += quantity.notes
            return quantity.writing
    kind = kind or _kind_of_words(cells, name)
    if kind not in ("category", "code"):
        return str(kind)
    found = find_categories(cells, name, notes, None if is_guess else kind)
    if len(found.spellings) == 1 and (found.codes(cells) == 0).all():
        return "constant"
    # The case of true and false depends on what saved the file.
    is_truth = kind != "code" and {text.lower() for text in found.spellings} <= {"true", "false"}
    return replace(found, spellings=tuple(map(str.title, found.spellings))) if is_truth else found


def _kind_of_quantity(quantity: Quantity, cells: Cells, name: str) -> str:
    is_read, words = ~np.isnan(quantity.values), name_words(name)
    distinct, rows = np.unique(quantity.values[is_read]), cells.counts[is_read].sum()
    if len(distinct) == 1 and is_read.all():
        return "constant"
    if quantity.writing.kind != "number":
        return quantity.writing.kind
    if _names_many(words, len(distinct)) and quantity.writing.whole:
        return "identifier"
    if _CODE_NAME.fullmatch(words) and len(distinct) < rows:
        return "category"
    if not quantity.writing.whole or quantity.writing.unit:
        return "number"
    is_count, is_unique = np.ptp(distinct) < 1.1 * rows, len(distinct) == rows
    if is_unique and rows >= _ENOUGH_ROWS and (is_count or _SERIAL_NAME.fullmatch(words)):
        return "identifier"
    # Tables that were stacked repeat their row numbers.
    is_stacked = (
        words.startswith("unnamed") and is_count and len(distinct) > max(rows / 10, _ENOUGH_ROWS)
    )
    if is_stacked or (is_unique and re.match(r"unnamed\b|index$", words)):
        return "identifier"
    # Nine digits or more, as many in each, and no Unix time: an account or a phone.
    low, high = (f"{value:.0f}" for value in distinct[[0, -1]])
    is_long = len(low) == len(high) >= 9 and high[:2] > "21" and (distinct % 10).any()
    if is_long and len(distinct) > _FEW_PEOPLE:
        return "identifier"
    if _ID_NAME.fullmatch(words) or _PERSON_NAME.fullmatch(words):
        return "identifier" if len(distinct) > rows / 2 else "category"
    # 0948 among many is a time of day, and 01067 a postcode.
    zeros = r"0\d{4,}" if len(distinct) > _ENOUGH_ROWS else r"0\d{2,}"
    if matching(cells.texts, zeros).any():
        return "identifier" if is_unique and rows >= _ENOUGH_ROWS else "category"
    return "number"


def _names_many(words: str, distinct: int) -> bool:
    most = _FEW_PEOPLE if _PERSON_NAME.fullmatch(words) else _ENOUGH_ROWS
    return distinct > most and bool(_PERSON_NAME.fullmatch(words) or _ID_NAME.fullmatch(words))


def _kind_of_words(cells: Cells, name: str) -> str:
    present, words = ~cells.among(MISSING), name_words(name)
    if not present.any():
        return "empty"
    counts, sample = cells.counts[present], cells.texts.filter(present)[:1000]
    distinct, rows = len(counts), counts.sum()
    if distinct <= _MANY_IDS:
        distinct = len(find_categories(cells, name, []).spellings)
    is_scattered = distinct > rows / 2 and rows >= _ENOUGH_ROWS
    if is_scattered or distinct > _MANY_IDS:
        length = np.mean([len(_WORD.findall(text)) for text in sample.to_pylist()])
        if length >= _WORDS_OF_TEXT * (1 if is_scattered else 3):
            return "text"
        # People each have a few rows. Among places or products, some are common.
        is_even = rows <= 10 * distinct and counts.max() <= rows / 50
        is_place = _CODE_NAME.fullmatch(words) or _PLACE_NAME.fullmatch(words)
        if is_scattered or (is_even and not is_place):
            return "identifier"
    is_contact = distinct > _FEW_PEOPLE and _CONTACT_NAME.fullmatch(words)
    is_personal = distinct > 1 and matching(sample, _PERSONAL).mean() > 0.5
    return "identifier" if _names_many(words, distinct) or is_contact or is_personal else "category"


def _are_digits(column: Column) -> bool:
    return isinstance(column, Categories) and "".join(column.spellings).isdigit()


def name_words(name: str) -> str:
    return plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
