"""One spelling for categories that differ only in case, spacing or how a number is written."""

import re
from collections import Counter
from decimal import Decimal
from unicodedata import normalize

import numpy as np

from biaslab.data._cells import MISSING, Cells
from biaslab.data._column_names import counted, listed

_TRUTHS = {"false": "0", "true": "1"}


def tidy(text: str) -> str:
    """Without what saving a file adds: runs of spaces, a decimal comma, the zero of 1.0."""
    if not text[-1:].isdigit():
        return " ".join(normalize("NFC", text).split())
    if midnight := re.fullmatch(r"(\d{4}-\d\d-\d\d)[T ]00:00:00(\.0+)?", text):
        return midnight[1]
    if re.fullmatch(r"-?\d([.,]\d+)?[eE][+-]\d\d?", text):
        return f"{Decimal(text.replace(',', '.')).normalize():f}"
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+", text):
        return text
    if number := re.fullmatch(r"([+-]?\d+)[.,](\d+)", text):
        return f"{number[1]}.{number[2].rstrip('0')}".rstrip(".")
    return " ".join(normalize("NFC", text).split())


def spelling_key(text: str) -> str:
    """Equal for two spellings of one category."""
    key = re.sub(r"[\s\u200b\ufeff]", "", normalize("NFKC", tidy(text)).casefold())
    # An apostrophe keeps a formula as text in an exported file.
    key = re.sub(r"^'(?=[=+@-])", "", key.rstrip(".") or key)
    if number := re.fullmatch(r"(?:\+|(-))?0*(\d+(\.\d+)?)", key):
        return (number[1] or "") + number[2]
    return key


def usual_spellings(cells: Cells, name: str, notes: list[str]) -> list[str]:
    """The commonest spelling of each category, in order: by size if all are numbers."""
    present = ~cells.among(MISSING)
    variants = dict[str, Counter[str]]()
    for text, count in zip(cells.where(present), cells.counts[present], strict=True):
        variants.setdefault(spelling_key(text), Counter())[tidy(text)] += count
    ranked = {
        key: sorted(sorted(seen), key=seen.__getitem__, reverse=True)
        for key, seen in variants.items()
    }
    if merged := [ranked[key] for key in sorted(ranked) if len(ranked[key]) > 1]:
        shown = "; ".join(f"{listed(rest)} as {listed([first])}" for first, *rest in merged[:3])
        more = f"; and {counted(len(merged) - 3, 'more value')}" if len(merged) > 3 else ""
        notes.append(f"In {name!r}, spellings of one value were read alike: {shown}{more}.")
    keys = sorted(ranked)
    if all(re.fullmatch(r"-?\d+(\.\d+)?", key) for key in keys):
        keys.sort(key=float)
    return [ranked[key][0] for key in keys]


def standard_truths(spellings: list[str]) -> tuple[str, ...]:
    """With True and False for those words, whose case depends on what saved the file."""
    return tuple(text.title() if text.lower() in _TRUTHS else text for text in spellings)


def category_codes(cells: Cells, spellings: tuple[str, ...]) -> np.ndarray:
    """For each distinct text, its place among `spellings`, or -1."""
    places = {spelling_key(spelling): code for code, spelling in enumerate(spellings)}
    # One program's true and false are another's 1 and 0.
    for pairs in (_TRUTHS, {digit: word for word, digit in _TRUTHS.items()}):
        if places.keys() == pairs.keys():
            places |= {pairs[key]: code for key, code in places.items()}
    codes = [places.get(spelling_key(text), -1) for text in cells.texts.to_pylist()]
    return np.where(cells.among(MISSING), -1, np.array(codes, np.int64))
