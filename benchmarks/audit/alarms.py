"""How often an audit names a known suspect, and how often it cries wolf."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.audit.tasks import Task, adult, bank, heart, planted
from biaslab.audit.diagnose.suspects import examine
from biaslab.audit.prepare.rows import read_rows

# Each case's task, and the columns that must all be named. With none, any alarm counts.
CASES: dict[str, tuple[Callable[[Path, int], Task], set[str]]] = {
    "planted": (planted, {"planted"}),
    "two planted": (partial(planted, copies=2), {"planted", "planted_2"}),
    "bank with duration": (partial(bank, duration=True), {"duration"}),
    "heart": (heart, {"hospital", "chol"}),
    "adult": (adult, set()),
    "bank": (bank, set()),
}
TABLES_PER_SEED = 20


def suspects_of(frame: pd.DataFrame, seed: int) -> set[str]:
    split = "split" if "split" in frame else None
    rows = read_rows(frame, {"file": "", "label": "label", "split": split, "seed": seed})
    about = rows.about[~rows.about["test"]]
    found = examine(
        rows.table.loc[about.index], about["y"].to_numpy(), about.index.to_numpy(), seed
    )
    return {suspect["column"] for suspect in found.suspects}


def innocent_table(seed: int) -> pd.DataFrame:
    """A label with two to eight causes of like strength, or with none, among idle columns.

    Tables differ in size, signal, class balance and number of classes. Columns are correlated,
    skewed, rounded or cut into categories, and have values missing at random.
    """
    rng = np.random.default_rng([seed, 1])
    rows, causes = int(rng.choice([200, 500, 1500, 4000])), int(rng.integers(2, 9))
    width, shared = causes + int(rng.integers(0, 10)), rng.uniform(0, 0.3)
    z = shared**0.5 * rng.normal(size=(rows, 1)) + (1 - shared) ** 0.5 * rng.normal(
        size=(rows, width)
    )
    signal = z[:, :causes] @ (rng.uniform(0.8, 1.2, causes) * rng.choice([-1, 1], causes))
    score = rng.choice([0, 1, 2, 4, 8]) * signal / signal.std() + rng.logistic(size=rows)
    cuts = [rng.uniform(0.5, 0.9)] if rng.random() < 0.8 else [1 / 3, 2 / 3]
    frame = pd.DataFrame({"label": np.searchsorted(np.quantile(score, cuts), score)})
    for index, values in enumerate(z.T):
        forms = [values, np.exp(values), np.rint(2 * values), expit(values)]
        column = pd.Series(
            [*forms, np.array([*"abcde"])[np.digitize(values, [-1, -0.3, 0.3, 1])]][rng.integers(5)]
        )
        frame[f"x{index}"] = column.mask(rng.random(rows) < rng.choice([0, 0, 0.05, 0.15]))
    return frame


def measure(data: Path, seeds: Iterable[int]) -> pd.DataFrame:
    found = []
    for seed in seeds:
        for case, (make, wanted) in CASES.items():
            named = suspects_of(make(data, seed).frame, seed)
            found.append((case, seed, named >= wanted if wanted else bool(named), sorted(named)))
        for number in range(seed * TABLES_PER_SEED, (seed + 1) * TABLES_PER_SEED):
            named = suspects_of(innocent_table(number), number)
            found.append(("innocent tables", number, bool(named), sorted(named)))
        print(f"Seed {seed} is done.", flush=True)
    return pd.DataFrame(found, columns=["case", "seed", "alarm", "named"])


def summarise(found: pd.DataFrame) -> pd.DataFrame:
    return found.groupby("case", sort=False).agg(alarms=("alarm", "sum"), runs=("alarm", "size"))
