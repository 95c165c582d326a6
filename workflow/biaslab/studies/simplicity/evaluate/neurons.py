"""A rich network on the IFM, beside the two-neuron max-margin network of the infinite limit.

For γ ≥ 1 that network has b / |w₁| = 1/γ and a normalised margin of √(1 + γ²) / 4.
"""

import math

from biaslab.pipeline.task import Task
from biaslab.studies.simplicity.stored import load_arrays, load_ensemble, load_planted


def neurons(task: Task) -> None:
    network, planted = load_ensemble(task).members[0], load_planted(task)
    assert network.readout is not None and planted is not None
    x, y = load_arrays(task, "train")
    along = (network.weight @ planted)[:, 0]
    readout = network.readout[0].abs()
    mass = readout * (network.weight.square().sum(1) + network.bias.square()).sqrt()
    margin = float(((2 * y - 1) * network(x)[:, 0]).min() / (2 * mass.mean()))
    bias_ratio = float((readout * network.bias).sum() / (readout * along.abs()).sum())
    task.metrics.update(normalised_margin=margin, bias_ratio=bias_ratio)
    if (gamma := task.params["margin"]) >= 1:
        task.metrics.update(
            normalised_margin_theory=math.sqrt(1 + gamma**2) / 4, bias_ratio_theory=1 / gamma
        )
    task.save_table("scores", [{"metric": k, "value": v} for k, v in task.metrics.items()])
    pairs = zip(along.tolist(), network.bias.tolist(), strict=True)
    task.save_table("neurons", [{"weight": weight, "bias": bias} for weight, bias in pairs])
