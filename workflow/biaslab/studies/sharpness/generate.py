"""Draw a problem that starts at zero loss, so that no time goes into fitting it."""

from dataclasses import replace
from typing import Any

from biaslab.data.synthetic.two_layer import TwoLayerProblem, two_layer_problem
from biaslab.methods.dynamics.two_layer.flows import settle


def settled_problem(**settings: Any) -> TwoLayerProblem:
    drawn = two_layer_problem(**settings)
    return replace(drawn, start=settle([drawn], "compiled", "cpu")[0].final)
