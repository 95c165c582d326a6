"""How each column of a table was read, so that a later table can be typed in the same way."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab._phrases import counted, listed
from biaslab.tables.categories import UNKNOWN, Categories, tidy
from biaslab.tables.cells import MISSING_QUANTITY, Cells, cells_of
from biaslab.tables.names import positions
from biaslab.tables.quantities import QUANTITIES, QuantityReader, Writing

_ENOUGH_ROWS = 20

Column = Writing | Categories


@dataclass(frozen=True)
class Schema:
    """The columns that a model can use."""

    columns: Mapping[str, Column]

    @property
    def kinds(self) -> dict[str, str]:
        return {name: getattr(column, "kind", "category") for name, column in self.columns.items()}

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Floats with NaN, dates as days since 1970, durations as seconds, categories with None.

        A category that the schema lacks stays as it is. `attrs["notes"]` tells of those, and of
        cells that could not be read.
        """
        reader, typed, notes = QuantityReader(frame), {}, list[str]()
        for name, position in positions(self.columns, frame.columns, "The table").items():
            column, cells = self.columns[name], cells_of(frame.iloc[:, position])
            if isinstance(column, Categories):
                values = _categories(cells, name, column, notes)
            else:
                values = _quantities(cells, name, column, reader, notes)
            typed[name] = pd.Series(values[cells.codes], dtype=values.dtype)
        result = pd.DataFrame(typed, pd.RangeIndex(len(frame))).set_axis(frame.index)
        result.attrs["notes"] = notes
        return result

    def to_json(self) -> dict[str, Any]:
        kinds = self.kinds
        columns = [{"name": n, "kind": kinds[n], **asdict(c)} for n, c in self.columns.items()]
        return {"format": 2, "columns": columns}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Schema":
        columns: dict[str, Column] = {}
        for each in stored["columns"]:
            if each["kind"] == "category":
                spellings = tuple(each.get("spellings", ()))
                columns[each["name"]] = Categories(spellings, each.get("matching", "loose"))
            elif each["kind"] in QUANTITIES:
                writing = Writing(**{key: value for key, value in each.items() if key != "name"})
                # Models of format 1 learnt from cells such as 90+ as missing ones.
                columns[each["name"]] = replace(writing, unbounded=stored["format"] == 1)
        return cls(columns)


def _categories(cells: Cells, name: str, known: Categories, notes: list[str]) -> np.ndarray:
    codes = known.codes(cells)
    values = np.array([*known.spellings, None, None], object)[codes]
    if (unseen := codes == UNKNOWN).any():
        values[unseen] = [tidy(text) for text in cells.where(unseen)]
        notes.append(
            f"{name!r} has {counted(cells.counts[unseen].sum(), 'cell')} with a rare category, or "
            f"a category that training did not have: {listed(sorted(set(values[unseen])))}."
        )
    return values


def _quantities(
    cells: Cells, name: str, trained: Writing, reader: QuantityReader, notes: list[str]
) -> np.ndarray:
    quantity, present = reader.read(cells, name, trained), ~cells.among(MISSING_QUANTITY)
    if cells.counts[present].sum() >= _ENOUGH_ROWS and np.isnan(quantity.values).all():
        held = f"{trained.kind}s{f' of {trained.unit}' if trained.unit else ''}"
        raise UserError(
            f"{name!r} held {held} in training, but here it holds {listed(cells.where(present))}. "
            "Check that the columns are named in the right order, and written as in training."
        )
    notes += quantity.notes
    return quantity.values
