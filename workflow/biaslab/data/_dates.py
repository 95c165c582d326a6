"""Read dates and times as they are written, as days since 1970."""

import re
from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biaslab.data._cells import flags

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, month in enumerate(_MONTHS.split(), 1)
    for spelling in (month, month[:3], month[:4])
}
_MOMENT = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<day>\w{1,9}[-/., ]{1,2}\w{1,9}(?:[-/., ]{1,2}\d{1,4})??)"
    r"(?:(?:T|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_SERIAL_OF_EPOCH = 25_569
_EPOCH = date(1970, 1, 1).toordinal()


def date_readings(texts: pa.Array) -> dict[str, np.ndarray]:
    """Each text's value if the day comes first, and if the month does. NaN where it has none.

    Times are kept to the second, and those with a zone are moved to UTC.
    """
    values = np.full((len(texts), 2), np.nan)
    parts = pc.extract_regex(texts, _MOMENT)
    if (found := flags(parts.is_valid())).any():
        parts = parts.filter(found)
        written = parts.field("day").dictionary_encode()
        days = np.array([_days(text) for text in written.dictionary.to_pylist()])
        seconds = days[written.indices.to_numpy()] * 86_400 + _seconds(parts)[:, None]
        values[found] = seconds / 86_400
    return {"day": values[:, 0], "month": values[:, 1]}


def days_of_numbers(numbers: np.ndarray) -> np.ndarray:
    """The dates of 1927 to 2119 that a spreadsheet shows as serial numbers. NaN for the rest."""
    seconds = np.round((numbers - _SERIAL_OF_EPOCH) * 86_400)
    return np.where((numbers >= 10_000) & (numbers <= 80_000), seconds / 86_400, np.nan)


def date_text(days: float) -> str:
    moment = str(np.datetime64(round(days * 86_400), "s"))
    return moment.removesuffix("T00:00:00").replace("T", " ")


def _seconds(parts: pa.StructArray) -> np.ndarray:
    def number(name: str) -> np.ndarray:
        return pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()).to_numpy()

    def says(name: str, text: str) -> np.ndarray:
        return flags(pc.equal(pc.ascii_lower(parts.field(name)), text))

    hour = np.where(says("half", ""), number("hour"), number("hour") % 12 + 12 * says("half", "pm"))
    zone = (number("zone_hour") * 60 + number("zone_minute")) * np.where(says("sign", "-"), -1, 1)
    return (hour * 60 + number("minute") - zone) * 60 + number("second").round()


@lru_cache(maxsize=2**16)
def _days(text: str) -> tuple[float, float]:
    fields = re.split(r"[-/., ]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower()))
    if re.fullmatch(r"(19|20)\d\d-\d\d", text):
        fields.append("1")
    elif re.fullmatch(r"[A-Za-z]+[- ]\d{4}", text):
        fields.insert(0, "1")
    # 1.2.10 is more often a version than a date.
    if len(fields) != 3 or re.fullmatch(r"(\d\.\d+|\d+\.\d)\.\d\d", text):
        return np.nan, np.nan
    first, second, third = fields
    if len(first) == 4 and first.isdigit():
        return (_day(first, second, third),) * 2
    if first in _MONTH_NUMBERS:
        return (_day(third, first, second),) * 2
    day_first = _day(third, second, first)
    if second in _MONTH_NUMBERS:
        return day_first, day_first
    return day_first, _day(third, first, second)


def _day(year: str, month: str, day: str) -> float:
    try:
        # Two digits mean 1969 to 2068, as in POSIX.
        full = {2: (int(year) - 69) % 100 + 1969, 4: int(year)}[len(year)]
        return date(full, _MONTH_NUMBERS.get(month) or int(month), int(day)).toordinal() - _EPOCH
    except (KeyError, ValueError, OverflowError):
        return np.nan
