"""Run one part of the benchmark, print its table, and keep every measurement."""

import argparse
from pathlib import Path

from benchmarks.audit import alarms, cost, repair
from benchmarks.audit.tasks import CACHE, TASKS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit", description=__doc__)
    parser.add_argument("part", choices=["repair", "unaided", "alarms", "cost"])
    parser.add_argument("data", type=Path, help="the folder that docs/audit.md describes")
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument(
        "--splits",
        nargs=2,
        type=int,
        default=[0, 9],
        metavar=("FIRST", "LAST"),
        help="0 9 is for development. 10 19 is for reporting, after the last change.",
    )
    given = parser.parse_args()
    if not (given.data / "tables").is_dir():
        parser.error(f"{given.data} has no tables/. docs/audit.md says what it must hold.")
    seeds = range(given.splits[0], given.splits[1] + 1)
    if given.part == "cost":
        found = table = cost.measure(given.data)
    elif given.part == "alarms":
        table = alarms.summarise(found := alarms.measure(given.data, seeds))
    else:
        found = repair.measure(given.data, given.tasks, seeds, told=given.part == "repair")
        table = repair.summarise(found)
    CACHE.mkdir(parents=True, exist_ok=True)
    found.to_csv(path := CACHE / f"audit_{given.part}.csv", index=False)
    print(table.round(1).to_string(), f"\nWrote {path}.")


if __name__ == "__main__":
    main()
