"""How often an audit names a known suspect, and how often it cries wolf."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.audit.harmless import innocent_table
from benchmarks.audit.tasks import Task, adult, bank, heart, planted
from biaslab.audit.diagnose.cases import Cases
from biaslab.audit.diagnose.slices import failing_slices
from biaslab.audit.diagnose.suspects import examine
from biaslab.audit.fit.fitting import fit_methods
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


def alarms_of(frame: pd.DataFrame, seed: int) -> tuple[set[str], bool]:
    """The suspects, and whether a slice of a plain model stands out."""
    split = "split" if "split" in frame else None
    rows = read_rows(frame, {"file": "", "label": "label", "split": split, "seed": seed})
    known = ~rows.about["test"].to_numpy()
    table, y, units = rows.table[known], *(rows.about[n].to_numpy()[known] for n in ("y", "unit"))
    fitted = fit_methods(table, y, None, units, method="erm", seed=seed, compare=False)
    cases = Cases(table, y, 0 * y, units, "label", rows.facts["classes"])
    wrong = np.array(fitted.classes)[fitted.held_out["erm"].argmax(1)] != y
    named = {suspect["column"] for suspect in examine(table, y, units, seed)}
    return named, any(each.is_alarming for each in failing_slices(cases, wrong))


def measure(data: Path, seeds: Iterable[int]) -> pd.DataFrame:
    found = []
    for seed in seeds:
        for case, (make, wanted) in CASES.items():
            named, is_sliced = alarms_of(make(data, seed).frame, seed)
            found.append(
                (case, seed, named >= wanted if wanted else bool(named), is_sliced, sorted(named))
            )
        for number in range(seed * TABLES_PER_SEED, (seed + 1) * TABLES_PER_SEED):
            named, is_sliced = alarms_of(innocent_table(number), number)
            found.append(("innocent tables", number, bool(named), is_sliced, sorted(named)))
        print(f"Seed {seed} is done.", flush=True)
    return pd.DataFrame(found, columns=["case", "seed", "alarm", "slice_alarm", "named"])


def summarise(found: pd.DataFrame) -> pd.DataFrame:
    counts = {
        "alarms": ("alarm", "sum"),
        "slice_alarms": ("slice_alarm", "sum"),
        "runs": ("alarm", "size"),
    }
    return found.groupby("case", sort=False).agg(**counts)
