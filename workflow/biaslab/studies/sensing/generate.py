"""Draw one problem."""

from typing import Any

from biaslab.data.synthetic.sensing import SensingProblem, sensing_problem


def problem(seed: int, rows: int | None = None, **settings: Any) -> SensingProblem:
    """With `rows`, two environments are measured that many times each, once and for all."""
    drawn = sensing_problem(seed=seed, **settings)
    return drawn if rows is None else drawn.with_fixed_data(rows, seed=seed)
