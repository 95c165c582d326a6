"""What the studies of training dynamics share: verdicts, marks and stored cases."""

import numpy as np
import pandas as pd
import pytest

from biaslab.data import diagonal_problem, sensing_problem, two_layer_problem
from biaslab.methods import Descent, heavy_ball
from biaslab.report.claims import Rule
from biaslab.report.style import panels
from biaslab.studies.shared.sweeps import stored
from biaslab.studies.shared.sweeps.drawing import Look, sweep
from biaslab.studies.shared.sweeps.verdicts import judge_runs


def runs(*outcomes, error=0.1):
    rows = [{"method": "a", "seed": seed, "x": 1, "outcome": o} for seed, o in enumerate(outcomes)]
    return pd.DataFrame(rows).assign(error=[np.nan if o == "diverged" else error for o in outcomes])


@pytest.mark.parametrize(
    ("outcomes", "verdict", "reason"),
    [
        (["completed", "converged"], "holds", ""),
        (["completed", "completed", "diverged"], "inconclusive", "1 of 3 runs diverged."),
        (["converged", "not_converged"], "inconclusive", "1 of 2 runs did not converge."),
        (["diverged", "diverged"], "fails", "All 2 runs diverged."),
    ],
)
def test_survivors_do_not_speak_for_the_other_seeds(outcomes, verdict, reason):
    result = judge_runs("c", "s", Rule("error", below=1), runs(*outcomes), "error", subject="a")
    assert (result.verdict, result.reason) == (verdict, reason)


def test_divergence_does_not_refute_a_control():
    result = judge_runs("c", "s", Rule("error", above=1), runs("diverged", "diverged"), "error")
    assert (result.verdict, result.reason) == ("inconclusive", "2 of 2 runs diverged.")


def test_a_sweep_draws_finished_runs_and_counts_the_others():
    frame = pd.concat([runs("diverged", "diverged", "not_converged", error=9), runs("converged")])
    _, (axis,) = panels()
    sweep(axis, frame, "x", "error", {"a": Look("A", "red")})
    assert list(axis.lines[0].get_ydata()) == [0.1]
    assert [text.get_text() for text in axis.texts] == ["×2 ○1"]
    assert axis.get_legend_handles_labels()[1] == ["A", "Diverged", "Not converged"]


def test_stored_cases_come_back_whole(tmp_path):
    run = heavy_ball(diagonal_problem(), Descent(0.01, 50))
    items = [sensing_problem(4).with_fixed_data(3), two_layer_problem(), diagonal_problem(), run]
    stored.save(items, tmp_path)
    for item, loaded in zip(items, stored.load(tmp_path), strict=True):
        assert type(loaded) is type(item)
        np.testing.assert_equal(vars(loaded), vars(item))
