"""What the study produces."""

from biaslab.pipeline.plan.spec import Study
from biaslab.studies.sensing import experiments
from biaslab.studies.sensing.config import Sensing
from biaslab.studies.sensing.overview import OVERVIEW
from biaslab.studies.shared.sweeps.networks.planning import ERM, NetworkExperiment
from biaslab.studies.shared.sweeps.planning import SweepExperiment, SweepStudy

_EXPERIMENTS: dict[str, SweepExperiment | NetworkExperiment] = {
    "trajectories": SweepExperiment(
        experiments.trajectories,
        "Which signal does each method recover?",
        "over_time",
        "sweeps",
        {"trajectories": "over_time:trajectories", "decomposition": "over_time:decomposition"},
    ),
    "phase": SweepExperiment(
        experiments.phase,
        "At which heterogeneity and step size does the spurious part die?",
        "at_the_end",
        "grids",
        {"phase_diagram": "phase:phase_diagram"},
    ),
    "by_heterogeneity": SweepExperiment(
        experiments.by_heterogeneity,
        "How much heterogeneity does HeteroSGD need?",
        "at_the_end",
        "sweeps",
        {"heterogeneity": "transitions:heterogeneity"},
    ),
    "by_step_size": SweepExperiment(
        experiments.by_step_size,
        "How large a step does HeteroSGD need, and does any rescue pooled training?",
        "at_the_end",
        "sweeps",
        {"step_size": "transitions:step_size"},
    ),
    "by_batch_size": SweepExperiment(
        experiments.by_batch_size,
        "How does the error fall with the batch size?",
        "at_the_end",
        "sweeps",
        {"batch_size": "batches:batch_size"},
    ),
    "small_batch": SweepExperiment(
        experiments.small_batch,
        "What happens with small batches at a higher rank?",
        "at_the_end",
        "grids",
        {"small_batch": "batches:small_batch"},
    ),
    "higher_rank": SweepExperiment(
        experiments.higher_rank,
        "Does the effect survive a higher rank?",
        "at_the_end",
        "sweeps",
        {"higher_rank": "signals:higher_rank"},
    ),
    "conditioning": SweepExperiment(
        experiments.conditioning,
        "Is a weak invariant direction recovered too?",
        "over_time",
        "sweeps",
        {"conditioning": "over_time:conditioning"},
    ),
    "overlap": SweepExperiment(
        experiments.overlap,
        "What if the two subspaces are not orthogonal?",
        "at_the_end",
        "sweeps",
        {"overlap": "signals:overlap"},
    ),
    "quadratic": SweepExperiment(
        experiments.quadratic,
        "Does a network with quadratic activations behave alike?",
        "over_time",
        "sweeps",
        {"quadratic": "over_time:quadratic"},
    ),
    "fixed_data": SweepExperiment(
        experiments.fixed_data,
        "What if the same measurements are reused at every step?",
        "at_the_end",
        "sweeps",
        {"fixed_data": "batches:fixed_data"},
    ),
    "coloured_digits": NetworkExperiment(
        cases=experiments.coloured_digits,
        question="Does one environment per batch help a ReLU network on ColoredMNIST?",
        data="biaslab.data.synthetic.coloured:colored_mnist",
        data_options={"variant": "025"},
        data_description=(
            "ColoredMNIST-025 (Arjovsky et al.). It is made from 5,000 digits of MNIST, by LeCun, "
            "Cortes and Burges."
        ),
        methods={
            "hetero_sgd": ERM,
            "pooled_sgd": ERM,
            "shuffled_sgd": "biaslab.studies.sensing.network:on_shuffled_environments",
        },
        measure="biaslab.studies.sensing.network:accuracies",
        headlines=("worst_environment_accuracy", "val_accuracy"),
        figures={"coloured_digits": "network:coloured_digits"},
    ),
}

_STUDY = SweepStudy(
    name="sensing",
    title="One environment per batch removes the spurious signal",
    introduction=(
        "After Xu, Gu and Fang (2024). A matrix UUᵀ is fitted to random measurements. Every "
        "environment shares the invariant signal A*, and adds a spurious one whose strength is "
        "μ ± M. HeteroSGD draws each batch of m rows from one environment, and pooled training "
        "mixes them; the pooled target is A* plus the mean spurious signal. R and Q are U's "
        "invariant and spurious parts, scaled to be 1 when learnt, and E is the rest. A run's "
        "value is its median over the last half of its steps."
    ),
    overview=OVERVIEW,
    data_description="Synthetic matrix sensing problems, after Xu, Gu and Fang (2024).",
    problem="biaslab.studies.sensing.generate:problem",
    methods={
        "hetero_sgd": "biaslab.methods.dynamics.sensing.descents:hetero_sgd",
        "pooled_sgd": "biaslab.methods.dynamics.sensing.descents:pooled_sgd",
        "pooled_gd": "biaslab.methods.dynamics.sensing.descents:pooled_gd",
    },
    experiments=_EXPERIMENTS,
    tables={"recovery": ["trajectories", "quadratic"], "small_batch": ["small_batch"]},
    headlines=("recovery_error", "pooled_error", "spurious_part"),
    can_gain_from_gpu=True,
    stored_as="float32",  # An iterate is d × d, and its errors are far above that rounding.
)

STUDY = Study(Sensing, _STUDY.plan)
