"""The runs of the two-bit theory. One holds every scenario of a model, kind of data and seed."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from biaslab.pipeline.plan.spec import Run, Trial
from biaslab.studies.features.config import TwoBit
from biaslab.studies.features.registry import PACKAGE, STUDY_NAME


def two_bit_runs(config: Any) -> Iterator[Run]:
    options: TwoBit = config.features.two_bit
    for activation, data in product(("linear", "relu"), ("population", "sampled")):
        is_exact = (activation, data) == ("linear", "population")
        sampling = {"rows", "dimension", "noise"} if data == "sampled" else set()
        params = {
            "data": options.model_dump(include=sampling),
            "model": {
                "activation": activation,
                "width": options.width,
                "scale": 0 if is_exact else options.scale,
            },
            "scenarios": list(_scenarios(options, is_exact)),
        }
        for seed in [None] if is_exact else config.seeds:
            trial = Trial("two_bit", activation, {"data": data}, seed)
            common: dict[str, Any] = {"study": STUDY_NAME, "job": "two_bit", "trial": trial}
            paths = Run(
                stage="train",
                name=trial.name,
                entry=f"{PACKAGE}.train.two_bit:train",
                params=params,
                device=config.device,
                **common,
            )
            yield Run(
                stage="evaluate",
                name=f"{trial.name} bits",
                entry=f"{PACKAGE}.evaluate.two_bit:bits",
                inputs={"paths": paths},
                **common,
            )


def _scenarios(options: TwoBit, is_exact: bool) -> Iterator[dict[str, Any]]:
    """`labels` name a scenario's rows. Its path is that of its last phase."""
    main = options.model_dump(include={"alpha", "betas"})
    erm = {"steps": options.erm_steps, "learning_rate": options.erm_learning_rate}
    irm = {
        "steps": options.irm_steps if is_exact else options.short_irm_steps,
        "learning_rate": options.irm_learning_rate,
        "strength": options.strength,
    }
    small = (options.scale, options.scale)

    def scenario(
        name: str, *phases: Any, rates: Any = main, start: Any = (0, 0), **labels: float
    ) -> dict[str, Any]:
        labelled = {"scenario": name, **labels}
        return {"labels": labelled, "rates": rates, "start": start, "phases": phases}

    yield scenario("erm", erm)
    yield scenario("erm_control", erm, rates=options.control.model_dump())
    yield scenario("irm_from_scratch", irm, start=small)
    yield scenario("weak_irm_from_scratch", irm | {"strength": options.weak_strength}, start=small)
    yield scenario("irm_after_erm", erm, irm)
    if is_exact:
        for steps in options.pretraining_steps:
            yield scenario(
                "irm_after_short_erm", erm | {"steps": steps}, irm, pretraining_steps=steps
            )
        for start in options.spurious_starts:
            yield scenario("irm_from_spurious", irm, start=(0, start), spurious_start=start)
