"""Make a Corpus of a user's rows, however they were read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab.data._assembly import caution, complete_splits, crossed, dealt, numbered
from biaslab.data._columns import doubts
from biaslab.data._inputs import ImageFiles, Texts
from biaslab.data.corpus import Corpus, Examples

_UNGROUPED = ("accuracy", "macro_f1")
_GROUPED = ("worst_group_accuracy", "tenth_percentile_accuracy")


@dataclass(frozen=True)
class Choices:
    val_share: float
    test_share: float
    seed: int
    metric: str | None
    credit: str

    def __post_init__(self) -> None:
        if not (min(self.val_share, self.test_share) > 0 and self.val_share + self.test_share < 1):
            raise UserError("val_share and test_share must be above 0, and add up to less than 1.")
        if self.metric not in (None, *_UNGROUPED, *_GROUPED):
            known = ", ".join(_UNGROUPED + _GROUPED)
            raise UserError(f"There is no metric {self.metric!r}. Choose from {known}.")


def corpus_of_rows(
    rows: pd.DataFrame, root: Path | None, origin: Path, choices: Choices, notes: list[str]
) -> Corpus:
    """`rows` has input, label and split, and may have group, environment and id.

    The inputs are paths below `root`, or texts if there is none.
    """
    y, classes = numbered(rows["label"])
    if len(classes) < 2:
        raise UserError(f"{origin} has only the class {classes[0]!r}. It needs two or more.")
    if not (rows["split"] == "train").any():
        raise UserError(f"{origin} has no train split. Name one train.")
    notes = [*notes, *doubts(classes, "the label")]
    metric = choices.metric or ("worst_group_accuracy" if "group" in rows else "accuracy")
    attribute = groups = None
    group_names: tuple[str, ...] = ()
    if "group" in rows:
        attribute, group_names = numbered(rows["group"])
        notes += doubts(group_names, "the group")
        groups = attribute
        if metric != "tenth_percentile_accuracy":
            groups, group_names = crossed(y, classes, attribute, group_names)
    elif metric in _GROUPED:
        raise UserError(f"{metric} needs groups. Use a table with a group column, or accuracy.")
    environment = numbered(rows["environment"])[0] if "environment" in rows else None
    inputs = ImageFiles(root, rows["input"].tolist()) if root else Texts(rows["input"].tolist())
    examples = Examples(inputs, y, attribute, environment, groups)

    notes += _check_given_splits(rows, origin)
    shares = {"test": choices.test_share, "val": choices.val_share}
    split, drawn = complete_splits(
        rows["split"].to_numpy(), examples, shares, choices.seed, _related(rows)
    )
    splits = dealt(examples, split, origin)
    for name in ("train", "val", "test"):
        if lacking := [classes[label] for label in np.setdiff1d(y, splits[name].y)]:
            more = f" and {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
            notes.append(
                caution(f"The {name} split has no rows of the class {lacking[0]!r}{more}.")
            )
    description = " ".join(drawn + notes)
    kind: Literal["image", "text"] = "image" if root else "text"
    return Corpus(kind, splits, classes, group_names, metric, choices.credit, description, root)


def _check_given_splits(rows: pd.DataFrame, origin: Path) -> list[str]:
    if "id" in rows and len(divided := _in_two_splits(rows, "id")):
        where = " and ".join(rows["split"][rows["id"] == divided[0]].unique())
        raise UserError(
            f"{origin}: rows with the id {divided[0]!r} are in {where}. Move related rows to one "
            "split, or leave out id if it does not mark related rows."
        )
    notes = []
    is_empty = rows["input"] == ""
    if is_empty.all():
        raise UserError(f"Every text in {origin} is empty. Name the column that holds them.")
    if is_empty.any():
        notes.append(caution(f"Rows with an empty text, which were kept: {is_empty.sum():,}."))
    if len(divided := _in_two_splits(rows[~is_empty], "input")):
        example = f"such as {divided[0][:60]!r}"
        notes.append(caution(f"Inputs that are in two splits: {len(divided):,}, {example}."))
    return notes


def _in_two_splits(rows: pd.DataFrame, column: str) -> pd.Index:
    rows = rows[rows[column].duplicated(keep=False)]
    counts = rows.groupby(column, sort=False)["split"].nunique()
    return counts.index[counts > 1]


def _related(rows: pd.DataFrame) -> np.ndarray:
    """A number that rows share if a chain of equal ids or equal inputs joins them."""
    inputs = pd.factorize(rows["input"])[0]
    if "id" not in rows:
        return inputs
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ids = pd.factorize(rows["id"])[0]
    links = (inputs[ids >= 0], len(rows) + ids[ids >= 0])
    graph = coo_array((np.ones(len(links[0])), links), shape=(2 * len(rows),) * 2)
    return connected_components(graph, directed=False)[1][inputs]
