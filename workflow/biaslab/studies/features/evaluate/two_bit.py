"""Where each path ends, how fast each bit grows, and what theory predicts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from biaslab.pipeline.task import Task
from biaslab.theory.two_bit import two_bit_limits, two_bit_speed_ratio

_POINTS = 60
# Closer to the limit than this, rounding decides which bit gains more.
_CONVERGED = 1e-7


def bits(task: Task) -> None:
    source, scores, points = task.inputs["paths"], [], []
    with np.load(source.folder / "paths.npz") as paths:
        for index, scenario in enumerate(source.record["spec"]["params"]["scenarios"]):
            path, labels = paths[str(index)], scenario["labels"]
            values = _measure(path, scenario)
            scores += [{"metric": name, "value": v, **labels} for name, v in values.items()]
            steps = np.unique(np.geomspace(1, len(path), _POINTS).round().astype(int)) - 1
            for step in steps.tolist():
                invariant, spurious = path[step].tolist()
                points.append(
                    {**labels, "step": step, "invariant": invariant, "spurious": spurious}
                )
            if len(labels) == 1:
                task.metrics.update({f"{labels['scenario']}/{k}": v for k, v in values.items()})
    task.save_table("scores", scores)
    task.save_table("paths", points)


def _measure(path: np.ndarray, scenario: Mapping[str, Any]) -> dict[str, float]:
    if not np.isfinite(path).all():
        return {"diverged": 1}
    values = {"diverged": 0, "invariant": path[-1, 0], "spurious": path[-1, 1]}
    if "strength" not in scenario["phases"][-1]:
        limits, gains = two_bit_limits(**scenario["rates"]), np.diff(path, axis=0)
        moving = abs(path[:-1] - limits).max(1) > _CONVERGED
        values |= {
            "invariant_limit": limits[0],
            "spurious_limit": limits[1],
            "speed_ratio": gains[0, 1] / gains[0, 0],
            "predicted_speed_ratio": two_bit_speed_ratio(**scenario["rates"]),
            "spurious_lead_share": (gains[moving, 1] > gains[moving, 0]).mean(),
        }
    return {name: float(value) for name, value in values.items()}
