"""A study: does gradient descent from zero find the interpolator of least norm?"""

from typing import Any

from pydantic import Field

from biaslab.extend import Experiment, Outputs, Plan, Run, Settings, Study, Trial


class MinNorm(Settings):
    scales: list[float] = Field(default=[0, 0.1, 1])
    steps: int = 2000


def plan(config: Any) -> Plan:
    def evaluation(scale: float, seed: int) -> Run:
        trial = Trial("start", "gd", {"scale": scale}, seed)
        shared: dict[str, Any] = {
            "study": "min_norm",
            "name": trial.name,
            "job": "all",
            "trial": trial,
        }
        params = {"scale": scale, "steps": config.min_norm.steps}
        trained = Run(stage="train", entry="mylab.train:train", params=params, **shared)
        inputs = {"model": trained}
        return Run(stage="evaluate", entry="mylab.evaluate:evaluate", inputs=inputs, **shared)

    runs = [evaluation(scale, seed) for scale in config.min_norm.scales for seed in config.seeds]
    outputs = Outputs("min_norm", "mylab", {"start": runs})
    return Plan(
        "Gradient descent finds the interpolator nearest its start",
        {"start": Experiment("Does the start matter?", config.min_norm.model_dump())},
        [*outputs.figure("gap", "gap:draw", "start", job="figures"), *outputs.summaries()],
    )


STUDY = Study(MinNorm, plan)
