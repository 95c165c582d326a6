"""Turn a user's table into typed inputs, labels, groups and splits, and note what was done."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab.audit import _splits
from biaslab.audit._files import find_images, open_table, open_vectors
from biaslab.data._cells import MISSING, cells_of
from biaslab.data._column_names import counted, listed, plain_name
from biaslab.data._grouping import MAX_GROUPS
from biaslab.data._schema import Schema, infer_schema
from biaslab.data._spellings import spelling_key
from biaslab.data._targets import Labels, read_groups, read_labels, read_splits

MAX_SCORES = 50_000_000
_ROLES = ("label", "split", "id", "text", "image", "predictions")


@dataclass(frozen=True)
class Rows:
    """The labelled rows.

    table: the typed columns. They are the inputs of a table's model, and else describe the rows.
    about: `position` in the file from 0, the `line` or row that people see, `y`, `attribute`,
        `unit` (equal for related rows) and `test`; where given, `existing` and `content`.
    facts: JSON, for the later stages.
    """

    table: pd.DataFrame
    about: pd.DataFrame
    schema: Schema
    facts: dict[str, Any]


def open_rows(options: Mapping[str, Any]) -> pd.DataFrame:
    """The file, if it has every column that the options name."""
    roles = {role: options[role] for role in _ROLES if options.get(role)}
    _refuse_two_roles(roles, options)
    wanted = [*roles.values(), *options.get("group", ()), *options.get("drop", ())]
    return open_table(options, list(dict.fromkeys(wanted)))


def read_rows(frame: pd.DataFrame, options: Mapping[str, Any], *, quick: bool = False) -> Rows:
    """`options` are an audit's settings. `quick` only checks, and looks for no related rows."""
    notes, total, unit = list(frame.attrs.get("notes", [])), len(frame), frame.index.name or "row"
    about = pd.DataFrame({"position": np.arange(total), "line": frame.index})
    if options.get("features"):
        open_vectors(options["features"], total)
    if options.get("image"):
        about["content"] = find_images(
            frame, options["image"], options["file"], options.get("root")
        )[1]
    labels = read_labels(frame[options["label"]], options["label"])
    notes += labels.notes
    if not (labelled := labels.codes >= 0).all():
        notes.append(
            f"Left out for having no label: {counted((~labelled).sum(), 'row')}, "
            f"from {unit} {frame.index[~labelled][0]}."
        )
    frame, about = frame[labelled], about[labelled].reset_index(drop=True)
    if len(frame) * len(labels.classes) > MAX_SCORES:
        raise UserError(
            f"{len(frame):,} rows × {len(labels.classes):,} classes is past the limit of "
            f"{MAX_SCORES:,}. Use a sample of the rows, or merge classes."
        )
    about["y"] = labels.codes[labelled]
    about["attribute"], attributes = _attributes(frame, options.get("group", []), notes)
    if options.get("text"):
        about["content"] = _texts(frame[options["text"]], options["text"], notes)
    given = _given_splits(frame, options.get("split"), notes)
    about["unit"] = _units(frame, about, given, options, notes, quick)
    y, units = about["y"].to_numpy(), about["unit"].to_numpy()
    groups = y * len(attributes) + about["attribute"].to_numpy()
    test, how = _splits.choose_test_rows(given, y, groups, units, options.get("seed", 0))
    _splits.check_sides(test, y, units)
    about["test"] = test
    notes += [how, *_absent_classes(labels.classes, y, test)]
    if name := options.get("predictions"):
        about["existing"] = _existing(frame[name], name, labels, test, notes)
        about["unseen"] = given != "train"
    schema = _schema(frame, options, notes)
    facts = {
        "rows": total,
        "unit": unit,
        "classes": list(labels.classes),
        "values": _own_values(labels.classes, frame[options["label"]], options),
        "attributes": attributes,
        "notes": notes,
    }
    table = schema.apply(frame).reset_index(drop=True)
    table.attrs = {}
    return Rows(table, about, schema, facts)


def _refuse_two_roles(roles: Mapping[str, str], options: Mapping[str, Any]) -> None:
    taken: dict[str, str] = {}
    listed_roles = [(role, name) for role in ("group", "drop") for name in options.get(role, ())]
    for role, name in [*roles.items(), *listed_roles]:
        other = taken.setdefault(plain_name(name), role)
        both = {role, other}
        is_harmless = both <= {"id", "image"} or both <= {"id", "group", "drop"}
        is_harmless |= role == "drop" and other in ("split", "predictions")
        if other != role and not is_harmless:
            raise UserError(f"{name!r} is given as both {other} and {role}. Leave out one.")


def _attributes(
    frame: pd.DataFrame, columns: list[str], notes: list[str]
) -> tuple[np.ndarray, list[dict[str, str]]]:
    """Each row's combination of the group columns, and the combinations that occur."""
    read = {name: read_groups(frame[name], name) for name in columns}
    if not read:
        return np.zeros(len(frame), np.int64), [{}]
    notes += [note for groups in read.values() for note in groups.notes]
    codes = np.stack([groups.codes for groups in read.values()], 1)
    combinations, attribute = np.unique(codes, axis=0, return_inverse=True)
    if len(combinations) > MAX_GROUPS:
        raise UserError(
            f"The group columns have {len(combinations):,} combinations, and the limit is "
            f"{MAX_GROUPS:,}. Name fewer columns, or merge their values."
        )
    return attribute.ravel(), [
        {name: read[name].classes[code] for name, code in zip(read, row, strict=True)}
        for row in combinations
    ]


def _texts(column: pd.Series, name: str, notes: list[str]) -> list[str]:
    cells = cells_of(column)
    empty = cells.counts[cells.among(("",))].sum()
    if empty == len(column):
        raise UserError(f"Every text in {name!r} is empty. Name the column that holds them.")
    if empty:
        notes.append(f"Kept with an empty text: {counted(empty, 'row')}.")
    return cells.by_row().to_pylist()


def _given_splits(frame: pd.DataFrame, name: str | None, notes: list[str]) -> np.ndarray:
    if not name:
        return np.full(len(frame), "")
    given = read_splits(frame[name], name)
    if blank := (given == "").sum():
        notes.append(f"{name!r} is empty in {counted(blank, 'row')}, taken as training rows.")
    return given


def _units(
    frame: pd.DataFrame,
    about: pd.DataFrame,
    given: np.ndarray,
    options: Mapping[str, Any],
    notes: list[str],
    quick: bool,
) -> np.ndarray:
    labellings = []
    if name := options.get("id"):
        cells = cells_of(frame[name])
        keys = np.array([spelling_key(text) for text in cells.texts.to_pylist()], object)
        keys[cells.among(MISSING)] = None
        ids = pd.Series(keys[cells.codes])
        _splits.refuse_divided_ids(ids, given, name)
        labellings.append(pd.factorize(ids)[0])
        notes.append(f"Rows with the same {name!r} stay on one side of every split and fold.")
    if quick or not (labellings or "content" in about):
        return np.arange(len(frame))
    from biaslab.audit._related import copies, join  # scipy is slow to import.

    if "content" in about:
        same = copies(about["content"].tolist(), edited=bool(options.get("text")))
        labellings.append(same)
        if count := (same >= 0).sum():
            notes.append(
                f"{counted(count, 'row')} are copies or near copies of others. They stay together "
                "in folds, and in test rows that the file does not mark."
            )
    return join(labellings, len(frame))


def _absent_classes(classes: tuple[str, ...], y: np.ndarray, test: np.ndarray) -> list[str]:
    sides = {"is never predicted": (~test, "training"), "is not measured": (test, "test")}
    return [
        f"A class with no {side} rows {result}: {listed([classes[code] for code in absent])}."
        for result, (rows, side) in sides.items()
        if len(absent := np.setdiff1d(y, y[rows]))
    ]


def _existing(
    column: pd.Series, name: str, labels: Labels, test: np.ndarray, notes: list[str]
) -> np.ndarray:
    codes, cells = labels.encode(column), cells_of(column)
    missing = cells.among(MISSING)[cells.codes]
    unknown = (codes < 0) & ~missing
    examples = listed(cells.texts.take(np.unique(cells.codes[unknown])).to_pylist())
    if unknown.sum() > (~missing).sum() / 2:
        raise UserError(
            f"The predictions {name!r} hold {examples}, which are not among the classes "
            f"{listed(labels.classes)}. Give predicted classes, not scores, in that spelling."
        )
    if missing[test].mean() > 0.5:
        raise UserError(
            f"The predictions {name!r} are missing in {missing[test].sum():,} of the "
            f"{test.sum():,} test rows. Fill them in, or mark the rows that have one as test rows."
        )
    if unknown.any():
        notes.append(f"Predictions that are no class count as mistakes: {examples}.")
    if count := missing[test].sum():
        notes.append(f"Counted as mistakes: {counted(count, 'test row')} with no prediction.")
    return np.where(missing, -2, codes)


def _schema(frame: pd.DataFrame, options: Mapping[str, Any], notes: list[str]) -> Schema:
    taken = [options.get(role) for role in _ROLES] + list(options.get("drop", ()))
    schema = infer_schema(frame, [name for name in frame.columns if name not in taken])
    if options.get("drop"):
        notes.append(f"Left out as asked: {listed(options['drop'], 20)}.")
    notes += schema.notes
    usable = [name for name, kind in schema.kinds.items() if kind in ("number", "category", "date")]
    if any(options.get(kind) for kind in ("text", "image", "features")):
        if usable:
            notes.append(f"No input, and used only to describe rows: {listed(usable, 20)}.")
    elif not usable:
        raise UserError(
            f"No column is left to predict from. {' '.join([*schema.notes, 'For'])} texts, image "
            "paths or embeddings, give --text, --image or --features."
        )
    return schema


def _own_values(classes: tuple[str, ...], column: pd.Series, options: Mapping[str, Any]) -> list:
    """The classes as pandas would read them, so that predictions compare equal to labels."""
    is_typed = str(options["file"]).endswith(".parquet")
    if is_typed and pd.api.types.infer_dtype(np.asarray(column)) == "string":
        return list(classes)
    if set(classes) <= {"True", "False"}:
        return [name == "True" for name in classes]
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d{1,4})?", name) for name in classes):
        return [json.loads(name) for name in classes]
    return list(classes)
