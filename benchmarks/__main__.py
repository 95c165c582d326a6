"""Check that both sides of each case agree, time them on one core, and write the table."""

import csv
import statistics
import sys
import time
from pathlib import Path

import torch

from benchmarks import features, momentum, sensing, sharpness
from benchmarks.case import Case, Disagreement, Side

CASES = [sensing.CASE, sharpness.CASE, momentum.CASE, features.CASE]
OUTPUT = Path("results/benchmarks.csv")


def measure(case: Case) -> tuple[float, float]:
    """The median seconds per step of each side. They take turns, so both meet the same load."""
    rounds = [(_per_step(case.ours), _per_step(case.baseline)) for _ in range(case.rounds)]
    ours, baseline = (statistics.median(side) for side in zip(*rounds, strict=True))
    return ours, baseline


def _per_step(side: Side) -> float:
    started = time.perf_counter()
    side.run(side.steps)
    return (time.perf_counter() - started) / side.steps


def main() -> None:
    torch.set_num_threads(1)
    rows = []
    print(f"{'case':<16}{'ours_s':>11}{'baseline_s':>12}{'ratio':>9}{'target':>9}")
    for case in CASES:
        try:
            case.check()  # This also loads or compiles the kernel, which is not timed.
        except Disagreement as error:
            sys.exit(f"{case.name}: the two sides disagree, so it was not timed. {error}")
        ours, baseline = measure(case)
        ratio = baseline / ours
        note = "" if ratio >= case.target else "  below the target"
        print(f"{case.name:<16}{ours:>11.2e}{baseline:>12.2e}{ratio:>9,.1f}{case.target:>9,}{note}")
        rows.append((case.name, ours, baseline, ratio))
    OUTPUT.parent.mkdir(exist_ok=True)
    with OUTPUT.open("w", newline="") as file:
        header = ("case", "ours_s", "baseline_s", "ratio")
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
    print(f"Seconds per step, on one core. Wrote {OUTPUT}.")


if __name__ == "__main__":
    main()
