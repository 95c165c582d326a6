"""Read numbers as they are written: 1,234.5 or 1.234,5, with a currency or a percent sign."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biaslab.data._cells import matching

_EXPONENT = r"([eE][+-]?\d+)?"
_PLAIN = rf"[+-]?(\d+\.?\d*|\.\d+){_EXPONENT}"
_TWO_WAYS = r"[+-]?[1-9]\d{0,2}\.\d{3}"
_CURRENCY = r"(?:(?:US|R|A|C)?\p{Sc}|USD|EUR|GBP|CHF)"
_TIDYING = (
    (r"[\x{a0}\x{202f}\x{2009}]", " "),
    (r"[−–]", "-"),
    (r"^'", ""),
    (rf"^([(+-]?) *{_CURRENCY} *| *{_CURRENCY}(\)?)$", r"\1\2"),
    (r"^\((.*)\)$|^([\d.,]+)-$", r"-\1\2"),
    (r" *%$", "e-2"),
)


def number_readings(texts: pa.Array) -> dict[str, np.ndarray]:
    """Each text's value with a decimal point, and with a decimal comma. NaN where it has none."""
    is_plain = matching(texts, _PLAIN)
    point = _floats(texts, is_plain)
    comma = np.where(matching(texts, r"[^.]*"), point, np.nan)
    rest = (~is_plain & matching(texts, r"\D{0,6}[\d０-９].{0,40}")) | matching(texts, _TWO_WAYS)
    if rest.any():
        written = texts.filter(rest)
        # Full-width digits only: the same step would make 102 of 10².
        written = pc.if_else(
            matching(written, ".*[０-９].*"), pc.utf8_normalize(written, "NFKC"), written
        )
        for pattern, replacement in _TIDYING:
            written = pc.replace_substring_regex(written, pattern, replacement)
        point[rest], comma[rest] = _read(written, ".", ","), _read(written, ",", ".")
    return {".": point, ",": comma}


def _read(texts: pa.Array, mark: str, other: str) -> np.ndarray:
    gap = f"[{other} '’]"
    whole = rf"\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"
    valid = matching(texts, rf"[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}")
    return _floats(
        pc.replace_substring(pc.replace_substring_regex(texts, gap, ""), mark, "."), valid
    )


def _floats(texts: pa.Array, valid: np.ndarray) -> np.ndarray:
    values = np.full(len(texts), np.nan)
    values[valid] = texts.filter(valid).cast(pa.float64()).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)
