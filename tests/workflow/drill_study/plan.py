from pathlib import Path

from biaslab._settings import Count, Settings
from biaslab.pipeline.plan.spec import Experiment, Plan, Run, Study, Trial


class Drill(Settings):
    jobs: list[str] = ["a", "b", "c"]  # noqa: RUF012
    size: Count = 100
    power: Count = 1
    resources: dict[str, dict[str, Count]] = {}  # noqa: RUF012


def plan(config):
    def run(stage, name, job, **fields):
        entry = f"{__package__}.{stage}:{stage}"
        return Run(study="drill", stage=stage, name=name, job=job, entry=entry, **fields)

    drill, offset = config.drill, {"offset": Path("offset.txt")}
    data = run("generate", "data", "data", params={"size": drill.size}, files=offset, places=offset)
    scores = {}
    for job in drill.jobs:
        for seed in config.seeds:
            trial = Trial("sums", job, {}, seed)
            trained = run(
                "train",
                trial.name,
                job,
                params={"job": job, "exponent": drill.power},
                inputs={"data": data},
                trial=trial,
                device="auto" if job == "carded" else None,
                resources=drill.resources.get(job, {}),
            )
            name = f"{trial.name} total"
            scores[name] = run("evaluate", name, "all", inputs={"model": trained}, trial=trial)
    table = run("report", "totals", "all", inputs=scores, exports={"t.csv": "drill/totals.csv"})
    return Plan("A drill", {"sums": Experiment("What is the sum?", {})}, [table])


STUDY = Study(Drill, plan)
