"""The two-layer network's algorithms against autograd, closed forms and reference values."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from biaslab import methods, metrics, theory
from biaslab._streams import stream
from biaslab.data import TwoLayerProblem, two_layer_problem
from biaslab.methods import Descent, Flow
from biaslab.methods.dynamics.two_layer.flows import settle

SEEDS = [100, 101, 102]
BACKENDS = ["compiled", "torch"]
PHI = {
    "cubic": lambda z: z**3 + z,
    "quintic": lambda z: z**5 + z**3 + z,
    "sinh": torch.sinh,
    "cube": lambda z: z**3,
    "tanh": torch.tanh,
    "relu": torch.relu,
}
GOLDEN = TwoLayerProblem([[1, 0, 0], [0.6, 0.8, 0]], [4, -1.25], np.zeros((2, 3)))


def general(activation="cubic", seed=0):
    """Unequal signed weights, and rows of several lengths."""
    problem = two_layer_problem(3, 6, 4, activation=activation, seed=seed)
    x = problem.x * np.array([[0.7], [1], [1.3]])
    return replace(problem, x=x, second_layer=[0.5, -1, 1.5, 1])


def outputs(problem, w):
    return torch.tensor(problem.second_layer) @ PHI[problem.activation](
        w @ torch.tensor(problem.x).T
    )


def loss(problem, w):
    return (outputs(problem, w) - torch.tensor(problem.y)).square().mean() / 2


def autograd_trace(problem, w):
    return torch.func.hessian(lambda flat: loss(problem, flat.view_as(w)))(w.flatten()).trace()


def ratio(problem, weights):
    return metrics.singular_value_ratio(problem.features(weights))


def spreads(problem, run):
    return np.array([metrics.neuron_spread(z) for z in problem.features(run.weights)])


def tenfold_time(problem, run):
    fall = -np.log(spreads(problem, run) / spreads(problem, run)[0])
    return np.interp(np.log(10), np.maximum.accumulate(fall), run.times)


@pytest.mark.parametrize("activation", PHI)
@pytest.mark.parametrize(
    ("method", "options"),
    [
        (methods.two_layer_sgd, {}),
        (methods.label_noise_sgd, {"noise": 0.7}),
        (methods.one_sam, {"radius": 0.15}),
    ],
)
def test_both_back_ends_take_autograds_steps_on_the_same_draws(method, options, activation):
    problem = general(activation)
    w = torch.tensor(problem.start, requires_grad=True)
    optimiser = torch.optim.SGD([w], lr=0.005, weight_decay=0.01)

    def gradient(at, row, label):
        return torch.autograd.grad((outputs(problem, at)[row] - label) ** 2 / 2, w)[0]

    for draw in stream(7, "samples").integers(6, size=150):
        row, sign = divmod(draw, 2)
        label = problem.y[row] + options.get("noise", 0) * (2 * sign - 1)
        w.grad = gradient(w, row, label)
        if "radius" in options and w.grad.any():
            w.grad = gradient(w + options["radius"] * w.grad / w.grad.norm(), row, label)
        optimiser.step()
    for backend in BACKENDS:
        descent = Descent(0.005, 150, keep=7, backend=backend)
        problems = [general(activation, seed=1), problem]
        _, run = method(problems, descent, weight_decay=0.01, seed=[2, 7], **options)
        np.testing.assert_allclose(run.final, w.detach(), atol=1e-12)


@pytest.mark.parametrize("activation", PHI)
def test_the_hessian_trace_is_autograds_off_the_manifold_too(activation):
    problem = general(activation)
    expected = float(autograd_trace(problem, torch.tensor(problem.start)))
    assert metrics.hessian_trace(problem, problem.start) == pytest.approx(expected)


@pytest.mark.parametrize("backend", BACKENDS)
def test_gradient_flow_starts_along_autograds_gradient(backend):
    problem = general()
    run = methods.two_layer_gradient_flow(problem, Flow(1e-7, keep=1, backend=backend, rtol=1e-13))
    gradient = torch.func.grad(lambda w: loss(problem, w))(torch.tensor(problem.start))
    np.testing.assert_allclose((run.final - problem.start) / 1e-7, -gradient, atol=1e-4)
    assert run.outcome == "not_converged"


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_sharpness_flow_follows_autograds_projected_gradient_of_the_trace(backend):
    problem = general("quintic")
    problem = replace(problem, y=problem.y + problem.residuals(problem.start))
    run = methods.sharpness_flow(problem, Flow(1e-7, keep=1, backend=backend, rtol=1e-13))
    w = torch.tensor(run.weights[0])
    uphill = torch.func.grad(lambda at: autograd_trace(problem, at))(w).flatten()
    normals = torch.func.jacrev(lambda at: outputs(problem, at))(w).flatten(1)
    along = uphill - torch.linalg.pinv(normals) @ normals @ uphill
    np.testing.assert_allclose((run.final - run.weights[0]).ravel() / 1e-7, -along, atol=2e-3)
    assert along.norm() > 1


def test_the_golden_case_with_equal_weights():
    weights = theory.flattest_weights(GOLDEN)
    np.testing.assert_allclose(GOLDEN.features(weights), [[1, -0.5]] * 2)
    np.testing.assert_allclose(weights, [[1, -1.375, 0]] * 2)
    assert metrics.sharpness(GOLDEN, weights) == pytest.approx(19.0625)
    assert float(autograd_trace(GOLDEN, torch.tensor(weights))) == pytest.approx(19.0625)
    assert theory.collapse_rate(GOLDEN) == pytest.approx(5.575990406, abs=1e-9)
    assert theory.largest_stable_step(GOLDEN, weights) == pytest.approx(2 / 32)


def test_the_golden_case_with_unequal_weights():
    problem = TwoLayerProblem([[1]], [3.25], np.zeros((2, 1)), [1, 2])
    weights = theory.flattest_weights(problem)
    np.testing.assert_allclose(weights, [[1], [0.5]])
    assert metrics.sharpness(problem, weights) == pytest.approx(28.25)


@pytest.mark.parametrize("activation", ["cubic", "quintic", "sinh"])
def test_the_closed_form_is_where_a_constrained_solver_and_the_flow_end(activation):
    problem = general(activation)
    flattest = theory.flattest_weights(problem)
    solved = minimize(
        lambda w: metrics.sharpness(problem, w.reshape(4, 6)),
        problem.start.ravel(),
        constraints={"type": "eq", "fun": lambda w: problem.residuals(w.reshape(4, 6))},
        tol=1e-13,
    )
    np.testing.assert_allclose(solved.x.reshape(4, 6), flattest, atol=1e-4)
    np.testing.assert_allclose(
        methods.sharpness_flow(problem, Flow(2000)).final, flattest, atol=1e-6
    )


def test_unequal_weights_have_their_own_closed_forms():
    cubic, sinh = general("cubic"), general("sinh")
    a = cubic.second_layer[:, None]
    t = a * cubic.features(theory.flattest_weights(cubic))
    np.testing.assert_allclose(t**3 * (a**-2).sum() + 4 * t, [cubic.y] * 4)
    np.testing.assert_allclose(
        np.sinh(sinh.features(theory.flattest_weights(sinh))), sinh.y / 4 / a
    )


def test_only_the_quintic_separates_the_features_from_their_curvature():
    problem = two_layer_problem(activation="quintic", label_scale=1, second_layer_spread=0.5)
    z = problem.features(methods.sharpness_flow(problem, Flow(400)).final)
    assert metrics.singular_value_ratio(6 * z + 20 * z**3) < 1e-7
    assert min(map(metrics.singular_value_ratio, [z, z + z**3 + z**5])) > 3e-3


@pytest.mark.parametrize(
    "problem", [two_layer_problem(seed=100), replace(general(), second_layer=None)]
)
def test_the_flow_ends_at_the_predicted_rate(problem):
    rate = theory.collapse_rate(problem)
    run = methods.sharpness_flow(problem, Flow(16 / rate, keep=16, rtol=1e-13))
    before, last = spreads(problem, run)[-2:]
    assert np.log(before / last) == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("seed", SEEDS)
def test_noise_and_sam_collapse_the_features_but_not_the_weights_and_sgd_does_neither(seed):
    problem = two_layer_problem(seed=seed)
    least = metrics.sharpness(problem, theory.flattest_weights(problem))
    descent = Descent(0.02, 200_000, keep=range(160_000, 200_000, 400))
    off_span = np.eye(10) - np.linalg.pinv(problem.x) @ problem.x
    for method in (methods.label_noise_sgd, methods.one_sam, methods.two_layer_sgd):
        run = method(problem, descent, seed=seed)
        relative = np.mean([metrics.sharpness(problem, w) for w in run.weights[1:]]) / least
        if method is methods.two_layer_sgd:
            assert ratio(problem, run.final) > 0.3 and relative > 1.15
        else:
            assert ratio(problem, run.final) < 0.02 and relative == pytest.approx(1, abs=0.05)
        assert metrics.singular_value_ratio(run.final) > 0.2
        np.testing.assert_allclose(run.final @ off_span, problem.start @ off_span, atol=1e-11)


def test_the_collapse_reaches_machine_precision_at_a_finite_step_size():
    problem = two_layer_problem(seed=100)
    assert ratio(problem, methods.label_noise_sgd(problem, Descent(0.05, 400_000)).final) < 1e-13


def test_a_tiny_start_fakes_the_collapse():
    problem = two_layer_problem(initial_scale=1e-3, seed=100)
    assert ratio(problem, methods.two_layer_sgd(problem, Descent(0.02, 20_000)).final) < 0.02


@pytest.mark.parametrize(
    ("method", "options", "slope"),
    [(methods.label_noise_sgd, {"noise": 1}, -2), (methods.one_sam, {"radius": 0.1}, -1)],
)
def test_the_time_scales_and_their_constants(method, options, slope):
    problem = two_layer_problem(seed=100)
    problem = replace(problem, start=settle([problem], "auto", "cpu")[0].final)
    flow = tenfold_time(problem, methods.sharpness_flow(problem, Flow(20, keep=400)))
    steps = []
    for rate in (0.01, 0.0025):
        count = round(1.5 * flow / theory.flow_time(rate, 1, **options))
        steps.append(tenfold_time(problem, method(problem, Descent(rate, count), **options)))
    assert np.log(steps[0] / steps[1]) / np.log(4) == pytest.approx(slope, abs=0.08)
    assert theory.flow_time(0.0025, steps[1], **options) / flow == pytest.approx(0.985, abs=0.025)


def test_weight_decay_shrinks_the_part_off_the_data_exactly():
    problem = two_layer_problem(seed=100)
    off_span = np.eye(10) - np.linalg.pinv(problem.x) @ problem.x
    run = methods.label_noise_sgd(problem, Descent(0.01, 1_000_000), weight_decay=1e-3)
    np.testing.assert_allclose(run.final @ off_span, 4.54e-5 * problem.start @ off_span, rtol=1e-3)
    assert metrics.singular_value_ratio(run.final) < 1e-3


@pytest.mark.parametrize("nu", [0.3, 0.57, 0.585, 1])
def test_on_orthonormal_data_decay_alone_is_stable_below_a_third(nu):
    problem = TwoLayerProblem(np.eye(2), [4 * (nu**3 + nu), 0.1], np.zeros((4, 2)))
    assert (theory.collapse_stability(problem, 0.01, 0, 0.01) > 0) == (nu**2 < 1 / 3)


def test_the_stability_criterion_predicts_the_outcome():
    problems = [two_layer_problem(label_scale=s, seed=k) for s in (0.2, 1.5) for k in SEEDS]
    predicted, collapsed = [], []
    for noise, decay in [(0, 0.01), (1, 0.001), (1, 0.01)]:
        descent = Descent(0.01, 600_000, keep=1)
        runs = methods.label_noise_sgd(problems, descent, noise=noise, weight_decay=decay)
        predicted += [theory.collapse_stability(p, 0.01, noise, decay) > 0 for p in problems]
        collapsed += [ratio(p, run.final) < 0.02 for p, run in zip(problems, runs, strict=True)]
    assert predicted == collapsed
    assert 2 < sum(collapsed) < 16


@pytest.mark.parametrize("backend", BACKENDS)
def test_sam_is_defined_at_a_zero_residual_and_at_a_zero_gradient(backend):
    step = Descent(0.01, 1, backend=backend)
    # The residual is 0, so it looks uphill, at z = 0.1.
    run = methods.one_sam(TwoLayerProblem([[1]], [0], [[0]]), step, radius=0.1)
    assert run.final.item() == pytest.approx(-0.01 * 0.101 * 1.03)
    dead = TwoLayerProblem([[1]], [1], [[-1]], activation="relu")
    assert methods.one_sam(dead, step).final.item() == -1


@pytest.mark.parametrize("activation", ["cubic", "quintic", "sinh"])
def test_divergence_is_an_outcome_on_both_back_ends(activation):
    calm = two_layer_problem(activation=activation)
    wild = replace(calm, y=1000 * calm.y)
    ends = []
    for backend in BACKENDS:
        runs = methods.label_noise_sgd([wild, calm], Descent(0.02, 300, backend=backend))
        assert [run.outcome for run in runs] == ["diverged", "completed"]
        assert np.isfinite(runs[0].weights).all()
        ends.append(runs[0].times[-1])
    assert ends[0] == ends[1] < 20
    assert methods.two_layer_sgd(wild, Descent(1e3, 1)).outcome == "diverged"


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_flow_that_cannot_fit_the_labels_says_so_and_spares_the_others(backend):
    fits = TwoLayerProblem([[1]], [1], [[0.2], [0.3]], activation="tanh")
    runs = methods.sharpness_flow([replace(fits, y=[3]), fits], Flow(1, backend=backend))
    assert [run.outcome for run in runs] == ["not_converged", "completed"]


def test_closed_forms_are_refused_where_they_do_not_hold():
    crowded, repeated = two_layer_problem(8, 5), replace(GOLDEN, x=[[1, 0, 0], [1, 0, 0]])
    for problem in (crowded, repeated):
        with pytest.raises(ValueError, match="linearly independent"):
            methods.sharpness_flow(problem, Flow(1))
    outside = [two_layer_problem(activation=name) for name in ("tanh", "relu", "cube")]
    for problem in (crowded, repeated, *outside):
        with pytest.raises(ValueError, match="closed form needs"):
            theory.flattest_weights(problem)


def test_the_measures_of_collapse_on_hand_worked_cases():
    assert metrics.singular_value_ratio([[3, 0], [0, -4]]) == pytest.approx(0.75)
    assert metrics.singular_value_ratio(np.zeros((2, 2))) == 0
    assert metrics.neuron_spread([[1, 5], [3, 5]]) == pytest.approx(2**0.5)
    assert metrics.distinct_neurons([[0, 0], [0.015, 0], [0.03, 0], [0, 1]]) == 2
