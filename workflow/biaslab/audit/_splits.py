"""Set test rows aside and deal the rest into folds, keeping related rows together."""

import numpy as np
import pandas as pd

from biaslab._errors import UserError
from biaslab._streams import stream
from biaslab.data._column_names import counted
from biaslab.data._splitting import split_off

TEST_SHARE = 0.2
_FEWEST_ROWS = 10
_MANY_ROWS = 10_000


def choose_test_rows(
    given: np.ndarray, y: np.ndarray, groups: np.ndarray, units: np.ndarray, seed: int
) -> tuple[np.ndarray, str]:
    """A mask, and a sentence on it. `given` has each row's split, or the empty text."""
    if (given == "test").any():
        test = (given == "test") | ((given == "") & np.isin(units, units[given == "test"]))
        return test, f"The file marks {counted(test.sum(), 'test row')}."
    free = np.flatnonzero(~np.isin(units, units[given == "val"]))
    test = np.zeros(len(y), bool)
    # Where groups are too small to divide, classes alone keep their shares.
    for strata in (groups, y) if len(free) else ():
        rng = stream(seed, "test rows")
        test[free] = split_off(strata[free], TEST_SHARE, rng, ids=units[free])
        if test[free].mean() >= TEST_SHARE / 2:
            break
    drawn = f"{counted(test.sum(), 'row')} of {len(free):,}"
    return test, f"{drawn} were set aside for testing, stratified, with seed {seed}."


def check_sides(test: np.ndarray, y: np.ndarray, units: np.ndarray) -> None:
    if not test.any() or len(np.unique(units[~test])) < _FEWEST_ROWS:
        raise UserError(
            f"There are too few unrelated rows: {len(np.unique(units[~test]))} to learn from and "
            f"{test.sum()} to test on. An audit needs at least {_FEWEST_ROWS} and 1. Add rows, "
            "or check the split and id columns."
        )
    if len(np.unique(y[~test])) < 2:
        raise UserError(
            "The training and validation rows have only one class. Check the split column."
        )


def refuse_divided_ids(ids: pd.Series, given: np.ndarray, name: str) -> None:
    is_test, is_other = given == "test", np.isin(given, ("train", "val"))
    divided = ids[is_test & ids.isin(ids[is_other]) & ids.notna()]
    if len(divided):
        raise UserError(
            f"Rows whose {name!r} is {divided.iloc[0]!r} are both among the test rows and outside "
            "them. Move related rows to one side, or leave out the split column."
        )


def deal_folds(groups: np.ndarray, units: np.ndarray, seed: int) -> np.ndarray:
    """Each row's fold. A unit counts towards its rarest group, so small ones reach every fold."""
    count = 3 if len(groups) > _MANY_ROWS else 5
    _, unit = np.unique(units, return_inverse=True)
    rarest_first = np.lexsort((groups, np.bincount(groups)[groups], unit))
    strata = groups[rarest_first[np.unique(unit[rarest_first], return_index=True)[1]]]
    order = np.lexsort((stream(seed, "folds").random(len(strata)), strata))
    return (np.argsort(order) % count)[unit]
