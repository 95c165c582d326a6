"""Turn a user's table into typed inputs, labels, groups and splits, and note what was done."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab._phrases import counted, listed
from biaslab.audit.model.classes import own_values
from biaslab.audit.prepare import splits
from biaslab.audit.prepare.files import find_images, open_table, open_with_vectors
from biaslab.audit.prepare.vectors import open_vectors
from biaslab.data.own.image_survey import Survey
from biaslab.data.splitting.copies import Copies, row_copies, text_copies, vector_copies
from biaslab.data.splitting.draws import Related
from biaslab.data.splitting.related import find_related, id_labels, summaries
from biaslab.tables.categories import ABSENT, UNKNOWN
from biaslab.tables.cells import cells_of
from biaslab.tables.kinds import Inferred, infer_kinds
from biaslab.tables.names import plain_name, positions
from biaslab.tables.quantities import Writing, are_whole
from biaslab.tables.schema import Schema
from biaslab.tables.targets import MAX_GROUPS, LabelColumn, read_groups, read_labels, read_splits

MAX_SCORES = 50_000_000
_ROLES = ("label", "split", "id", "text", "image", "predictions")


@dataclass(frozen=True)
class Rows:
    """The labelled rows.

    table: the typed columns. They are the inputs of a table's model, and else describe the rows.
    about: `position` in the file from 0, the `line` or row that people see, `y`, `attribute`,
        `unit` (equal for related rows), `block` (what no fold may divide) and `test`; where
        given, `existing` and `content`.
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
    return (
        open_with_vectors(options, wanted)[0]
        if options.get("features")
        else open_table(options, wanted)
    )


def read_rows(
    frame: pd.DataFrame,
    options: Mapping[str, Any],
    *,
    images: Survey | None = None,
    quick: bool = False,
) -> Rows:
    """`options` are an audit's settings. `quick` only checks, and looks for no related rows."""
    notes, total, unit = list(frame.attrs.get("notes", [])), len(frame), frame.index.name or "row"
    about, label = (
        pd.DataFrame({"position": np.arange(total), "line": frame.index}),
        options["label"],
    )
    kinds = _given_kinds(frame, options)
    if image := options.get("image"):
        about["content"] = find_images(frame, image, options["file"], options.get("root"))[1]
    labels = read_labels(frame[label], label, kinds.get(label))
    classes, notes = labels.classes.spellings, notes + labels.notes
    values = own_values(frame[label], labels.codes, classes, frame.attrs)
    if not (labelled := labels.codes >= 0).all():
        notes.append(
            f"Left out for having no label: {counted((~labelled).sum(), 'row')}, "
            f"from {unit} {frame.index[~labelled][0]}."
        )
    frame, about = frame[labelled], about[labelled].reset_index(drop=True)
    if len(frame) * len(classes) > MAX_SCORES:
        raise UserError(
            f"{len(frame):,} rows × {len(classes):,} classes is past the limit of "
            f"{MAX_SCORES:,}. Use a sample of the rows, or merge classes."
        )
    about["y"] = y = labels.codes[labelled]
    attribute, attributes = _attributes(frame, options.get("group", []), kinds, notes)
    about["attribute"] = attribute
    if options.get("text"):
        about["content"] = _texts(frame[options["text"]], options["text"], notes)
    given = _given_splits(frame, options.get("split"), notes)
    inferred = _inputs(frame, options, kinds, notes)
    table = inferred.schema.apply(frame).reset_index(drop=True)
    table.attrs, ties = {}, list[str]()
    ids = _ids(frame, options.get("id"), given, ties)
    if quick:
        related = Related(np.where(ids < 0, len(y) + np.arange(len(y)), ids))
    else:
        copies, inputs = _copies(table, inferred.kinds, about, options, images)
        own = [options.get(role) for role in _ROLES]
        others = frame[[name for name in frame.columns if name not in own]]
        known = inferred.kinds | kinds
        related = find_related(y, copies.labels(y), inputs, others, ties, ids=ids, kinds=known)
    test, how = splits.choose_test_rows(given, y, attribute, related, options.get("seed", 0))
    splits.check_sides(test, y, related.units, ties)
    about["unit"], about["test"], about["block"] = related.units, test, -1
    about.loc[~test, "block"] = related.take(~test).blocks()
    notes += [*ties, how, *_absent_classes(classes, y, test)]
    if name := options.get("predictions"):
        about["existing"] = _existing(frame[name], name, labels, test, notes)
        about["unseen"] = given != "train"
    facts = {
        "rows": total,
        "unit": unit,
        "classes": list(classes),
        "matching": labels.classes.matching,
        "values": values,
        "attributes": attributes,
        "related_to_training": int(np.isin(related.units[test], related.units[~test]).sum()),
        "notes": list(dict.fromkeys(notes)),
    }
    return Rows(table, about, _as_trained(inferred.schema, table[~test]), facts)


def _given_kinds(frame: pd.DataFrame, options: Mapping[str, Any]) -> dict[str, str]:
    given = options.get("kinds") or {}
    places = positions(given, frame.columns, options["file"])
    kinds = {frame.columns[place]: given[name] for name, place in places.items()}
    if kinds.get(options["label"]) not in (None, "category", "code"):
        raise UserError(f"The label {options['label']!r} can be of the kind category or code.")
    return kinds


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
    frame: pd.DataFrame, columns: list[str], kinds: Mapping[str, str], notes: list[str]
) -> tuple[np.ndarray, list[dict[str, str]]]:
    """Each row's combination of the group columns, and the combinations that occur."""
    read = {name: read_groups(frame, name, kinds.get(name)) for name in columns}
    if not read:
        return np.zeros(len(frame), np.int64), [{}]
    notes += [note for *_, remarks in read.values() for note in remarks]
    codes = np.stack([codes for codes, *_ in read.values()], 1)
    combinations, attribute = np.unique(codes, axis=0, return_inverse=True)
    if len(combinations) > MAX_GROUPS:
        raise UserError(
            f"The group columns have {len(combinations):,} combinations, and the limit is "
            f"{MAX_GROUPS:,}. Name fewer columns, or merge their values."
        )
    return attribute.ravel(), [
        {name: read[name][1][code] for name, code in zip(read, row, strict=True)}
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


def _ids(frame: pd.DataFrame, name: str | None, given: np.ndarray, notes: list[str]) -> np.ndarray:
    if not name:
        return np.full(len(frame), -1)
    ids = id_labels(frame[name])
    splits.refuse_divided_ids(frame[name], ids, given, name)
    notes.append(f"Rows with the same {name!r} stay on one side of every split and fold.")
    return ids


def _copies(
    table: pd.DataFrame,
    kinds: Mapping[str, str],
    about: pd.DataFrame,
    options: Mapping[str, Any],
    images: Survey | None,
) -> tuple[Copies, pd.DataFrame]:
    """Also the inputs, as a table in which a drift would show."""
    places = about["position"].to_numpy()
    if images:
        return images.copies.take(places), images.summaries.iloc[places]
    if options.get("features"):
        vectors = open_vectors(options["features"])
        return vector_copies(vectors).take(places), summaries(vectors).iloc[places]
    if options.get("text"):
        return text_copies(about["content"].tolist()), table[[]]
    return row_copies(table, [name for name in kinds if kinds[name] == "date"]), table


def _absent_classes(classes: tuple[str, ...], y: np.ndarray, test: np.ndarray) -> list[str]:
    sides = {"is never predicted": (~test, "training"), "is not measured": (test, "test")}
    return [
        f"A class with no {side} rows {result}: {listed([classes[code] for code in absent])}."
        for result, (rows, side) in sides.items()
        if len(absent := np.setdiff1d(y, y[rows]))
    ]


def _existing(
    column: pd.Series, name: str, labels: LabelColumn, test: np.ndarray, notes: list[str]
) -> np.ndarray:
    cells = cells_of(column)
    codes = labels.classes.codes(cells)[cells.codes]
    missing, unknown = codes == ABSENT, codes == UNKNOWN
    examples = listed(cells.texts.take(np.unique(cells.codes[unknown])).to_pylist())
    if unknown.sum() > (~missing).sum() / 2:
        raise UserError(
            f"The predictions {name!r} hold {examples}, which are not among the classes "
            f"{listed(labels.classes.spellings)}. Give predicted classes, not scores, in that "
            "spelling."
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
    return codes


def _inputs(
    frame: pd.DataFrame, options: Mapping[str, Any], kinds: Mapping[str, str], notes: list[str]
) -> Inferred:
    taken = [options.get(role) for role in _ROLES] + list(options.get("drop", ()))
    # A column that was asked for in two spellings is there under both.
    unwanted = {plain_name(name) for name in taken}
    taken += [name for name in options.get("group", ()) if plain_name(name) in unwanted]
    inferred = infer_kinds(frame, [name for name in frame.columns if name not in taken], kinds)
    if options.get("drop"):
        notes.append(f"Left out as asked: {listed(options['drop'], 20)}.")
    notes += inferred.notes
    usable = list(inferred.schema.columns)
    if any(options.get(kind) for kind in ("text", "image", "features")):
        if usable:
            notes.append(f"No input, and used only to describe rows: {listed(usable, 20)}.")
    elif not usable:
        raise UserError(
            f"No column is left to predict from. {' '.join([*inferred.notes, 'For'])} texts, image "
            "paths or embeddings, give --text, --image or --features."
        )
    return inferred


def _as_trained(schema: Schema, training: pd.DataFrame) -> Schema:
    """Whether a column's numbers are whole goes by the training rows alone."""
    return Schema(
        {
            name: replace(column, whole=are_whole(training[name].to_numpy()))
            if isinstance(column, Writing)
            else column
            for name, column in schema.columns.items()
        }
    )
