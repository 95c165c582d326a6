"""Which spellings in a column are one category, and which only look alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from unicodedata import normalize

import numpy as np

from biaslab._phrases import counted, listed
from biaslab.tables.cells import MISSING, Cells

UNKNOWN, ABSENT = -1, -2
ANSWERS = {"y", "n", "t", "f", "m", "yes", "no", "ok", "true", "false"}
_TRUTHS = {"false": "0", "true": "1"}
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
# Grades, genotypes and ratings, in which a capital has a meaning.
_SHORT_CODE = re.compile(r"[^\W\d_]{1,2}[\d+-]?|([^\W\d_])\1\1[\d+-]?")


def tidy(text: str) -> str:
    """Without what saving a file adds: runs of spaces, a midnight, an exponent, a decimal comma."""
    if midnight := re.fullmatch(r"(\d{4}-\d\d-\d\d)[T ]00:00:00(\.0+)?", text):
        return midnight[1]
    if re.fullmatch(r"-?\d([.,]\d+)?[eE][+-]\d\d?|-?\d+\.\d{3}e0", text):
        return f"{Decimal(text.replace(',', '.')).normalize():f}"
    if re.fullmatch(r"[+-]?\d+,\d+", text) and not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        return text.replace(",", ".")
    return " ".join(normalize("NFC", text).split())


def loose_key(text: str) -> str:
    """Equal whatever the case, the spacing, a final full stop, or the zeros around a number."""
    key = re.sub(r"[\s\u200b\ufeff]", "", normalize("NFKC", tidy(text)).casefold())
    # An apostrophe keeps a formula as text in an exported file.
    key = re.sub(r"^'(?=[=+@-])", "", key.rstrip(".") or key)
    if number := re.fullmatch(r"(?:\+|(-))?0*(\d+)(?:(\.\d*[1-9])0*|\.0+)?", key):
        return "".join(filter(None, number.groups()))
    return key


def _code_key(text: str) -> str:
    key = loose_key(text)
    return tidy(text).strip("+.") if _NUMBER.fullmatch(key) or _SHORT_CODE.fullmatch(key) else key


_KEYS: dict[str, Callable[[str], str]] = {"loose": loose_key, "codes": _code_key, "verbatim": str}


@dataclass(frozen=True)
class Categories:
    """Each one's commonest spelling, and the `matching` by which others are taken for it."""

    spellings: tuple[str, ...] = ()
    matching: str = "loose"

    def codes(self, cells: Cells) -> np.ndarray:
        """For each distinct text, its place among the spellings, or else UNKNOWN or ABSENT."""
        key = _KEYS[self.matching]
        places = {key(spelling): code for code, spelling in enumerate(self.spellings)}
        # One program's true and false are another's 1 and 0.
        for pairs in (_TRUTHS, {digit: word for word, digit in _TRUTHS.items()}):
            if places.keys() == pairs.keys():
                places |= {pairs[each]: code for each, code in places.items()}
        texts = cells.texts.to_pylist()
        codes = np.array([places.get(key(text), UNKNOWN) for text in texts], np.int64)
        is_marker = cells.among(("",) if self.matching == "verbatim" else MISSING)
        return np.where(is_marker & (codes < 0), ABSENT, codes)


def find_categories(
    cells: Cells, name: str, notes: list[str], kind: str | None = None, *, markers: bool = False
) -> Categories:
    """In order, by size if all are numbers. With `markers`, a word such as NA is always a value.

    The `kind` code keeps every spelling apart, and category merges all that look alike.
    """
    present = ~cells.among(("",) if markers or kind == "code" else MISSING)
    if kind is None and _is_code_na(cells, present):
        present |= cells.among(("na",))
        notes.append(f"In {name!r}, 'NA' is a code like the others, and not a missing value.")
    counts = dict(zip(cells.where(present), cells.counts[present].tolist(), strict=True))
    keys = list(map(loose_key, counts))
    has_fractions = any(_NUMBER.fullmatch(key) and "." in key for key in keys)

    def spellings(matching: str) -> list[Counter[str]]:
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for (text, count), loose in zip(counts.items(), keys, strict=True):
            shown = text if matching == "verbatim" else tidy(text)
            if matching == "loose" and not has_fractions:
                shown = re.sub(r"^([+-]?\d+)\.0+$", r"\1", shown)
            found[loose if matching == "loose" else _KEYS[matching](text)][shown] += count
        return list(found.values())

    matching = "verbatim" if kind == "code" else "loose"
    variants, are_answers = spellings(matching), set(keys) <= ANSWERS
    if kind is None and (alike := [v for v in variants if _are_codes(v, are_answers)]):
        notes.append(f"In {name!r}, these are different values: {listed(sorted(alike[0]))}.")
        variants = spellings(matching := "codes")
    ranked = [sorted(sorted(seen), key=seen.__getitem__, reverse=True) for seen in variants]
    are_numbers = all(map(_NUMBER.fullmatch, keys))
    ranked.sort(key=lambda r: ((float if are_numbers else str)(loose_key(r[0])), r[0]))
    if merged := [each for each in ranked if len(each) > 1]:
        shown = "; ".join(f"{listed(rest)} as {listed([first])}" for first, *rest in merged[:3])
        more = f"; and {counted(len(merged) - 3, 'more value')}" if len(merged) > 3 else ""
        notes.append(f"In {name!r}, spellings of one value were read alike: {shown}{more}.")
    return Categories(tuple(first for first, *_ in ranked), matching)


def _are_codes(variants: Counter[str], are_answers: bool) -> bool:
    """Whether spellings that look alike are different values, as 250.1 and 250.10 or A and a."""
    if len(variants) == 1:
        return False
    key, strict = loose_key(next(iter(variants))), Counter[str]()
    for text, count in variants.items():
        strict[_code_key(text)] += count
    if len(strict) == 1 or _NUMBER.fullmatch(key):
        return len(strict) > 1
    (_, most), (_, second), *_ = strict.most_common()
    is_slip = second < 5 and second <= most / 2
    return not (is_slip or are_answers)


def _is_code_na(cells: Cells, present: np.ndarray) -> bool:
    """Whether NA stands among codes that are written as it is, such as EU and APAC."""
    shapes = {"NA": "[A-Z]{2,6}", "Na": "[A-Z][a-z]?", "na": "[a-z]{2}"}
    written = cells.where(cells.among(("na",)) & ~present)
    if len(written) != 1 or written[0] not in shapes:
        return False
    others = cells.where(present)
    has_twin = any(len(text) == 2 and text.lower() not in ANSWERS for text in others)
    return has_twin and all(re.fullmatch(shapes[written[0]], text) for text in others)
