"""A column as its distinct texts, which are the same whatever form the table was saved in."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "<na>", "\\n")
# Among categories these can be real values, such as the labels + and -.
MISSING_QUANTITY = (
    *MISSING,
    *("-", "--", "–", "—", ".", "none", "nil", "nat", "missing", "unknown"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
_PADDING = " \t\n\r\v\f\0\xa0\u2009\u200b\u202f\u3000\ufeff"
# A stored 1.234 is written 1.234e0, so that nothing takes its point for a thousands separator.
_THREE_DECIMALS = r"^(-?[1-9]\d{0,2}\.\d{3})$"


@dataclass(frozen=True)
class Cells:
    """Row `i` holds `texts[codes[i]]`. Texts are trimmed, and an absent value is the empty one."""

    texts: pa.Array
    codes: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))

    def by_row(self) -> pa.Array:
        return self.texts.take(self.codes)

    def among(self, markers: tuple[str, ...]) -> np.ndarray:
        return flags(pc.is_in(pc.ascii_lower(self.texts), pa.array(markers, self.texts.type)))

    def where(self, chosen: np.ndarray) -> list[str]:
        return self.texts.filter(chosen).to_pylist()


def cells_of(column: Any) -> Cells:
    values = column if isinstance(column, pd.Series) else pd.Series(column)
    if isinstance(values.dtype, pd.CategoricalDtype | pd.SparseDtype):
        values = pd.Series(np.asarray(values))
    if isinstance(values.dtype, pd.StringDtype) or values.dtype.kind in "iuM":
        texts = pa.array(values).cast(pa.large_string())
    elif values.dtype.kind == "f":
        texts = pa.array(values).cast(pa.large_string())
        texts = pc.replace_substring_regex(texts, _THREE_DECIMALS, r"\1e0")
    else:
        texts = pa.array(map(cell_text, values.to_numpy(object)), pa.large_string())
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    encoded = pc.utf8_trim(texts.fill_null(""), _PADDING).dictionary_encode()
    return Cells(encoded.dictionary, encoded.indices.to_numpy().astype(np.intp))


def cell_text(value: object) -> str:
    if isinstance(value, str):
        # JSON can hold half of an emoji, which UTF-8 cannot.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    text = str(value)
    if isinstance(value, float | np.floating) and text == "nan":
        return ""
    if text[-4:-3] == "." and re.match(_THREE_DECIMALS, text):
        return text + "e0"
    return text.removesuffix(".0")


def as_written(column: pd.Series) -> pd.Series:
    """Without the mark that `cell_text` gives a workbook's numbers."""
    return column.replace(_THREE_DECIMALS[:-1] + "e0$", r"\1", regex=True)


def flags(booleans: pa.Array) -> np.ndarray:
    return booleans.to_numpy(zero_copy_only=False)


def matching(texts: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(texts, f"^(?:{pattern})$"))
