"""Read the columns that say which class, group and split each row is in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biaslab._errors import UserError
from biaslab.data._assembly import split_name
from biaslab.data._cells import MISSING, Cells, cells_of
from biaslab.data._column_names import counted, listed
from biaslab.data._grouping import grouping
from biaslab.data._numbers import number_readings
from biaslab.data._spellings import category_codes, spelling_key, usual_spellings

MAX_CLASSES = 1_000

MISSING_GROUP = "(missing)"
_FEW_NUMBERS = 20
_SPLITS = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class Labels:
    """`codes` has each row's place in `classes`, or -1 where it has none."""

    codes: np.ndarray
    classes: tuple[str, ...]
    notes: list[str]
    _encode: Callable[[Any], np.ndarray] = field(repr=False)

    def encode(self, column: Any) -> np.ndarray:
        """The codes of another column, such as predictions. An unknown value is -1."""
        return self._encode(column)


def read_labels(column: Any, name: str) -> Labels:
    cells, notes = cells_of(column), list[str]()
    missing = cells.among(MISSING)
    if missing.all():
        raise UserError(f"The label {name!r} is empty in every row. Name the column of classes.")
    _refuse_if_no_classes(cells, ~missing, name)
    classes = tuple(usual_spellings(cells, name, notes))
    if missing.any():
        markers = sorted(set(cells.where(missing)) - {""})
        written = f" (written {listed(markers)})" if markers else ""
        notes.append(
            f"{name!r} is missing in {counted(cells.counts[missing].sum(), 'row')}{written}."
        )
    if len(classes) == 1:
        fix = "Add rows of another class, or name another column."
        cause = f"has only one class, {listed(classes)}, so there is nothing to tell apart."
        raise UserError(" ".join([f"The label {name!r} {cause}", *notes, fix]))
    if len(classes) > MAX_CLASSES:
        raise UserError(_too_many_classes(name, len(classes)))

    def encode(other: Any) -> np.ndarray:
        others = cells_of(other)
        return category_codes(others, classes)[others.codes]

    return Labels(category_codes(cells, classes)[cells.codes], classes, notes, encode)


def _refuse_if_no_classes(cells: Cells, present: np.ndarray, name: str) -> None:
    rows = cells.counts[present].sum()
    values = np.fmin(*number_readings(cells.texts.filter(present)).values())
    numbers = np.unique(values[~np.isnan(values)])
    is_scattered = present.sum() > max(_FEW_NUMBERS, rows / 3)
    if np.isnan(values).mean() < 0.1:
        has_fractions = (numbers % 1 != 0).any() and len(numbers) > min(_FEW_NUMBERS, rows / 2)
        if has_fractions or is_scattered or len(numbers) > MAX_CLASSES:
            raise UserError(
                f"The label {name!r} looks continuous: it has {len(numbers):,} different numbers, "
                f"from {numbers[0]:g} to {numbers[-1]:g}. biaslab audits classifiers, with at most "
                f"{MAX_CLASSES:,} classes. Cut it into classes, such as above and below a limit."
            )
    # Spellings of one class are merged later, so only a count far past the limit is refused here.
    if present.sum() > 10 * MAX_CLASSES:
        raise UserError(_too_many_classes(name, present.sum()))
    if is_scattered and len({spelling_key(text) for text in cells.where(present)}) > rows / 2:
        raise UserError(
            f"The label {name!r} has {present.sum():,} different values in {rows:,} rows, which is "
            "too many classes to learn. Name the column of classes, or merge the rare ones."
        )


def _too_many_classes(name: str, count: int) -> str:
    return (
        f"The label {name!r} has {count:,} classes, and the limit is {MAX_CLASSES:,}. "
        "Merge the rare ones, or name another column."
    )


def read_groups(column: Any, name: str) -> Labels:
    """Rows with a missing value are a group. Many numbers or dates are cut at their quartiles."""
    notes: list[str] = []
    names, place = grouping(column, name, notes)
    count = int(place(column)[1].sum())
    classes = (*names, MISSING_GROUP) if count else names
    if count:
        notes.append(f"{name!r} is missing in {counted(count, 'row')}: the group {MISSING_GROUP}.")
    if len(classes) < 2:
        raise UserError(
            f"The group column {name!r} has one value only, {listed(classes)}. Name another column."
        )

    def encode(other: Any) -> np.ndarray:
        codes, is_missing = place(other)
        return np.where(is_missing, len(names) if count else -1, codes)

    return Labels(encode(column), classes, notes, encode)


def read_splits(column: Any, name: str) -> np.ndarray:
    """Each row's split: train, val or test, and the empty text where the cell is missing."""
    cells = cells_of(column)
    present = ~cells.among(MISSING)
    splits = split_names(cells.where(present))
    if odd := [text for text, split in splits.items() if split not in _SPLITS]:
        raise UserError(
            f"The split column {name!r} holds {listed(odd)}, which is no split. Write train, val "
            "or test, or leave the cell empty."
        )
    names = np.full(len(present), "", "U5")
    names[present] = list(splits.values())
    return names[cells.codes]


def split_names(texts: Iterable[str]) -> dict[str, str | None]:
    """The split that each text spells. The codes 0, 1 and 2 count only if all three occur."""
    keys = {text: spelling_key(text) for text in texts}
    codes = dict(zip("012", _SPLITS, strict=True)) if set(keys.values()) == set("012") else {}
    return {text: codes.get(key) or split_name(key) for text, key in keys.items()}
