from biaslab._settings import Positive, Settings
from biaslab.pipeline.plan.outputs import Outputs
from biaslab.pipeline.plan.spec import SHARED, Experiment, Plan, Run, Study, Trial
from biaslab.studies.shared.corpora.planning import corpus_run

NAME = __package__.rpartition(".")[2]


class Toy(Settings):
    datasets: list[str]
    guess: Positive


def plan(config):
    settings = getattr(config, NAME)
    evaluations = {name: list(trials(config, name, settings.guess)) for name in settings.datasets}
    outputs = Outputs(NAME, __package__, evaluations)
    experiments = {name: Experiment("How bright?", {}) for name in evaluations}
    metrics = next(outputs.summaries())
    return Plan("A toy", experiments, [metrics], targets=outputs.targets(evaluations))


def trials(config, name, guess):
    data = corpus_run(config, name)
    shared = {"name": name, "job": name, "resources": {"threads": 2, "mem_mb": 1234}}
    entry = "biaslab.studies.one.stages"
    sums = Run(study=SHARED, stage="extract", entry=f"{entry}:add", inputs={"data": data}, **shared)
    for seed in config.seeds:
        trial = Trial(name, "guess", {}, seed)
        yield Run(
            study=NAME,
            stage="evaluate",
            name=f"{trial.name} {NAME}",
            job=name,
            entry=f"{entry}:score",
            params={"guess": guess},
            inputs={"data": data, "sums": sums},
            trial=trial,
        )


STUDY = Study(Toy, plan)
