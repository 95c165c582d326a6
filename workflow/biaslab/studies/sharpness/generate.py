"""Draw one problem."""

from dataclasses import replace
from typing import Any

from biaslab.data.two_layer import TwoLayerProblem, two_layer_problem
from biaslab.methods.two_layer_flows import settle


def problem(seed: int, settled: bool = False, **settings: Any) -> TwoLayerProblem:
    """A `settled` one starts where gradient flow ends, so that no time goes into fitting."""
    drawn = two_layer_problem(seed=seed, **settings)
    return replace(drawn, start=settle([drawn], "compiled", "cpu")[0].final) if settled else drawn
