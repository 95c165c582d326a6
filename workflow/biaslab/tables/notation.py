"""The ways in which numbers, dates and durations are written.

Each reader gives, for each of two styles, every text's value or else NaN.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from biaslab.tables.cells import flags, matching

Readings = dict[str, np.ndarray]

_EXPONENT = r"([eE][+-]?\d+)?"
_CURRENCY = r"(?:(?:US|R|A|C)?\p{Sc}|USD|EUR|GBP|CHF)"
_NUMBER_TIDYING = (
    (r"[\x{a0}\x{202f}\x{2009}]", " "),
    (r"[−–]", "-"),
    (r"^'", ""),
    (rf"^([(+-]?) *{_CURRENCY} *| *{_CURRENCY}(\)?)$", r"\1\2"),
    (r"^\((.*)\)$|^([\d.,]+)-$", r"-\1\2"),
    (r" *%$", "e-2"),
)
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_MOMENT = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<day>\w{{1,9}}[-/., ]{{1,2}}\w{{1,9}}(?:[-/., ]{{1,2}}\d{{1,4}})??)"
    rf"(?:(?:T|,? +){_CLOCK})?$"
)
_DAY_TIDYING = (
    (r"^(\d\.\d+|\d+\.\d)\.\d\d$", ""),  # 1.2.10 is more often a version than a date.
    (r"^((19|20)\d\d-\d\d)$", r"\1-1"),
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"\bsept\b", "sep"),
    (r"[-/., ]+", " "),
)
_NAMED_MONTH = ("%Y %b %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%b %Y")
_PLAIN_DAYS = ("%Y %m %d", *_NAMED_MONTH, *(form.replace("b", "B") for form in _NAMED_MONTH))
_DAY = 86_400


def numbers(texts: pa.Array) -> Readings:
    """With a decimal point, and with a decimal comma."""
    is_plain = matching(texts, rf"[+-]?(\d+\.?\d*|\.\d+){_EXPONENT}")
    point = _floats(texts, is_plain)
    comma = np.where(matching(texts, r"[^.]*"), point, np.nan)
    rest = ~is_plain & matching(texts, r"\D{0,6}[\d０-９].{0,40}")
    if (rest := rest | matching(texts, r"[+-]?[1-9]\d{0,2}\.\d{3}")).any():
        written = texts.filter(rest)
        # Full-width digits only: the same step would make 102 of 10².
        narrow = pc.utf8_normalize(written, "NFKC")
        written = pc.if_else(matching(written, ".*[０-９].*"), narrow, written)
        written = _replaced(written, _NUMBER_TIDYING)
        point[rest], comma[rest] = _marked(written, ".", ","), _marked(written, ",", ".")
    return {".": point, ",": comma}


def dates(texts: pa.Array) -> Readings:
    """Days since 1970, to the second and in UTC, with the day first and with the month first."""
    parts = pc.extract_regex(texts, _MOMENT)
    found = flags(parts.is_valid())
    readings = {style: np.full(len(texts), np.nan) for style in ("day", "month")}
    if not found.any():
        return readings
    written = parts.filter(found).field("day").dictionary_encode()
    days = _replaced(pc.ascii_lower(written.dictionary), _DAY_TIDYING).to_pandas()

    def seconds(*forms: str) -> np.ndarray:
        moments = (pd.to_datetime(days, format=form, errors="coerce") for form in forms)
        spans = (moment.to_numpy("M8[s]") - np.datetime64(0, "s") for moment in moments)
        return np.fmin.reduce([span / np.timedelta64(1, "s") for span in spans])

    plain, clock = seconds(*_PLAIN_DAYS), _seconds(parts.filter(found))
    for style, start in (("day", "%d %m"), ("month", "%m %d")):
        midnight = np.fmin(plain, seconds(f"{start} %Y", f"{start} %y"))
        readings[style][found] = (midnight[written.indices.to_numpy()] + clock) / _DAY
    return readings


def durations(texts: pa.Array) -> Readings:
    """Seconds, or for a time of day those since midnight. 1:30 is hours, or else minutes."""
    parts, readings = pc.extract_regex(texts, f"(?i)^{_CLOCK}$"), {}
    is_clock = flags(parts.is_valid()) & matching(texts, r".*[a-zA-Z+-].*")
    is_span = ~is_clock & matching(texts, r"-?(\d+:[0-5]\d.*|(PT?)?[\d.]+ ?[a-zA-Z][^/]{0,40})")
    for style, whole in (("hours", r"\1:00"), ("minutes", r"0:\1")):
        spans = pc.replace_substring_regex(texts.filter(is_span), r"^(\d+:\d\d(\.\d+)?)$", whole)
        readings[style] = values = np.full(len(texts), np.nan)
        values[is_span] = pd.to_timedelta(spans.to_pylist(), errors="coerce").total_seconds()
        values[is_clock] = _seconds(parts.filter(is_clock))
    return readings


def days_of_serials(serials: np.ndarray) -> np.ndarray:
    """The dates of 1927 to 2119 that a spreadsheet shows as serial numbers. NaN for the rest."""
    seconds = np.round((serials - 25_569) * _DAY)
    return np.where((serials >= 10_000) & (serials <= 80_000), seconds / _DAY, np.nan)


def written(kind: str, value: float, digits: int = 12) -> str:
    if kind == "date":
        moment = str(np.datetime64(round(value * _DAY), "s"))
        return moment.removesuffix("T00:00:00").replace("T", " ")
    if kind == "duration":
        return str(pd.Timedelta(seconds=value)).removeprefix("0 days ")
    return f"{value:.{digits}g}"


def _replaced(texts: pa.Array, steps: tuple[tuple[str, str], ...]) -> pa.Array:
    for pattern, replacement in steps:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _marked(texts: pa.Array, mark: str, other: str) -> np.ndarray:
    gap = f"[{other} '’]"
    whole = rf"\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"
    valid = matching(texts, rf"[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}")
    return _floats(_replaced(texts, ((gap, ""), (f"[{mark}]", "."))), valid)


def _floats(texts: pa.Array, valid: np.ndarray) -> np.ndarray:
    values = np.full(len(texts), np.nan)
    values[valid] = texts.filter(valid).cast(pa.float64()).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def _seconds(parts: pa.StructArray) -> np.ndarray:
    def number(name: str) -> np.ndarray:
        return pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()).to_numpy()

    def says(name: str, text: str) -> np.ndarray:
        return flags(pc.equal(pc.ascii_lower(parts.field(name)), text))

    hour = np.where(says("half", ""), number("hour"), number("hour") % 12 + 12 * says("half", "pm"))
    zone = (number("zone_hour") * 60 + number("zone_minute")) * np.where(says("sign", "-"), -1, 1)
    return (hour * 60 + number("minute") - zone) * 60 + number("second").round()
