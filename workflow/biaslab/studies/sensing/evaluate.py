"""Measure a sensing run. The training loss is of no use: it stays near M² on success."""

import numpy as np

from biaslab.data.synthetic.sensing import SensingProblem
from biaslab.metrics.recovery import recovery_error, signal_parts
from biaslab.studies.shared.sweeps.evaluate import Sheet
from biaslab.theory.sensing import (
    critical_heterogeneity,
    critical_learning_rate,
    noise_floor,
    scalar_path,
)


def at_the_end(sheet: Sheet) -> None:
    """Medians over the last half of the steps, because Q has bursts that the last one may hit."""
    _theory(sheet)
    if not sheet.diverged:
        late = sheet.run.weights[sheet.steps > sheet.steps[-1] / 2]
        states = [_state(sheet.problem, factor) for factor in late]
        sheet.add(**{name: np.median([state[name] for state in states]) for name in states[0]})


def over_time(sheet: Sheet) -> None:
    at_the_end(sheet)
    weakest = np.full(sheet.steps[-1], sheet.problem.eigenvalues.min())
    path = scalar_path(sheet.settings["initial_scale"], sheet.settings["learning_rate"], weakest)
    for step, factor in zip(sheet.steps, sheet.run.weights, strict=True):
        sheet.add_point(step=step, **_state(sheet.problem, factor), weakest_theory=abs(path[step]))


def _state(problem: SensingProblem, factor: np.ndarray) -> dict[str, float]:
    estimate = factor @ factor.T
    parts = signal_parts(factor, problem.invariant_basis, problem.spurious_basis)
    return {
        "recovery_error": recovery_error(estimate, problem.invariant),
        "pooled_error": recovery_error(estimate, problem.pooled),
        "invariant_part": np.sqrt(np.square(parts.invariant).sum(0).mean()),
        "spurious_part": np.sqrt(np.square(parts.spurious).sum(0).mean()),
        "rest": np.sqrt(np.square(parts.rest).sum()),
        "weakest_part": np.linalg.svd(parts.invariant, compute_uv=False)[-1],
    }


def _theory(sheet: Sheet) -> None:
    problem, rate = sheet.problem, sheet.settings["learning_rate"]
    sheet.add(
        invariant_norm=np.linalg.norm(problem.invariant), pooled_norm=np.linalg.norm(problem.pooled)
    )
    if problem.measurement != "gaussian" or problem.x is not None:
        return
    sheet.add(
        critical_heterogeneity=critical_heterogeneity(rate, problem.spurious_mean, problem.law)
    )
    if problem.law != "interval":
        threshold = critical_learning_rate(problem.heterogeneity, problem.spurious_mean)
        sheet.add(critical_learning_rate=threshold)
    if batch_size := sheet.settings.get("batch_size"):
        sheet.add(hetero_floor=noise_floor(problem, rate, batch_size))
        if problem.spurious_mean > 0:
            sheet.add(pooled_floor=noise_floor(problem, rate, batch_size, pooled=True))
