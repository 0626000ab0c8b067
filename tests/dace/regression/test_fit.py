"""Fits to exact states: their accuracy, their stages, pooling and model selection."""

from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from sklearn.linear_model import Ridge as ScikitRidge

import swarmlib as sw
from swarmlib import dace
from swarmlib.dace import Basis, History
from swarmlib.dace._regression import design as design_module
from swarmlib.dace._regression import fit as fit_module
from swarmlib.dace._regression.gram_problem import GramProblem
from swarmlib.dace._regression.refinement import solve_by_refinement
from swarmlib.dace._regression.stages import BLOCK_ORDERS
from swarmlib.models import ManyBody

REFERENCE_SCALES = {"cutoff": 5, "vscale": 2}
LOW_INDEX_OPTIONS = {"maxl": 0, "maxm": 1} | REFERENCE_SCALES
PAIR_RULE = ManyBody()
THREE_BODY_RULE = ManyBody(three=2)
FOUR_BODY_RULE = ManyBody(four=4)
MIXED_RULE = ManyBody(2, 4)


@cache
def simulate_dataset(rule, run_count, first_seed=0, history=0):
    seeds = range(first_seed, first_seed + run_count)
    runs = [rule.simulate(10 + 10 * rule.dims, seed=seed) for seed in seeds]
    return dace.trajectory_data(runs, 5, times=range(0, 60, 2), history=history)


def compute_rms(vectors):
    return np.sqrt(np.mean(np.sum(vectors**2, axis=-1), axis=-1))


def test_coefficients_match_the_example_in_the_dace_jl_manual():
    positions = [(0, 0), (1, 0.5), (-1, 0)]
    velocities = [(1, 0), (0.8, 0.1), (0.9, -0.1)]
    past = [[(0.9, 0.1), (0.8, 0), (1, -0.2)], [(0.8, 0.2), (0.9, 0.1), (1, -0.2)]]
    envs = dace.environments(positions, velocities, 2, past=past, dt=0.1)
    accs = [(0.1, 0), (0, -0.1), (0.05, 0.05)]
    history = History((1, 2), neighbours=True, use="both")
    basis = Basis((4, 4), 2, vscale=2, ascale=2, inputmap="tanh", history=history)
    assert len(basis) == 1584
    assert (basis.columns.block == "self").sum() == 1508
    expected = {
        0: 8.064813641395e-3 - 9.369557914358e-4j,
        1: -1.564538584899e-4 + 4.143637562408e-5j,
        2: 2.851936860235e-2 + 1.069285394672e-3j,
        4: -3.207014202784e-4 + 2.806468865706e-2j,
        5: -1.537258642657e-1 - 5.449032417099e-3j,
        6: -5.337906447306e-3 + 1.233300570824e-2j,
        7: -4.292997584594e-3 - 1.617102699501e-2j,
        9: -1.992595313805e-2 - 9.890635501005e-2j,
        -2: 2.691420384792e-4 + 2.294512517907e-4j,
        -1: 2.456629577526e-5 - 5.294468461882e-4j,
    }
    joint_model = dace.fit(basis, envs, accs, lam=1e-3, self_fit="joint")
    actual = joint_model.coefficients[list(expected)]
    assert np.allclose(actual, list(expected.values()), rtol=1e-9, atol=0)
    staged_model = dace.fit(basis, envs, accs, lam=1e-3, lam_self=1e-4)
    assert staged_model.coefficients[0] == pytest.approx(
        3.0299998555e-2 - 1.4711620590e-2j, rel=1e-9
    )


@pytest.mark.parametrize(
    ("rule", "basis", "run_count", "reflections", "max_error", "max_term_error"),
    [
        (PAIR_RULE, Basis((4, 8), **REFERENCE_SCALES), 8, False, 0.01, 0.01),
        (PAIR_RULE, Basis((4, 8, 4), **REFERENCE_SCALES), 8, False, 0.01, 0.01),
        (THREE_BODY_RULE, Basis((4, 6, 6), **REFERENCE_SCALES), 12, False, 0.03, 0.06),
        (THREE_BODY_RULE, Basis((4, 8, 6), **LOW_INDEX_OPTIONS), 12, True, 0.02, 0.06),
        (FOUR_BODY_RULE, Basis((4, 8, 6, 6), **LOW_INDEX_OPTIONS), 24, False, 0.015, 0.05),
        (MIXED_RULE, Basis((4, 8, 6, 6), **LOW_INDEX_OPTIONS), 32, False, 0.015, 0.12),
        (
            ManyBody(2, 4, dims=3),
            Basis((4, 8, 5, 4), frame="heading", maxa=1, **REFERENCE_SCALES),
            16,
            False,
            0.025,
            0.15,
        ),
    ],
)
def test_errors_are_within_the_bounds_of_dace_jl(
    rule, basis, run_count, reflections, max_error, max_term_error
):
    model = dace.fit(basis, *simulate_dataset(rule, run_count), reflections=reflections)
    envs, accs = simulate_dataset(rule, 3, first_seed=100)
    assert model.error(envs, accs) < max_error
    fitted_terms = model.contributions(envs)
    true_terms = rule.contributions(envs)[: len(fitted_terms)]
    true_rms = compute_rms(true_terms)
    zero_term_bound = 0.06 * true_rms[-1] if rule == FOUR_BODY_RULE else 0.01 * compute_rms(accs)
    bounds = np.where(true_rms > 0, max_term_error * true_rms, zero_term_bound)
    assert (compute_rms(fitted_terms - true_terms) < bounds).all()
    if rule == PAIR_RULE:
        run = rule.simulate(30, 5, seed=100, box=100)
        rollout = model.simulate(duration=5, start=run[:1])
        assert abs(rollout.positions - run.positions).max() < 0.1


@pytest.fixture
def successful_solvers(monkeypatch):
    """The names of the Gram solvers that have returned a solution, in order."""
    names = []

    def record_call(name, solve, *arguments):
        if solutions := solve(*arguments):
            names.append(name)
        return solutions

    for name in "refinement", "deflation":
        solve = getattr(fit_module, f"solve_by_{name}")
        monkeypatch.setattr(fit_module, f"solve_by_{name}", partial(record_call, name, solve))
    return names


def assert_default_matches_qr(basis, envs, accs, **options):
    auto_model = dace.fit(basis, envs, accs, **options)
    qr_model = dace.fit(basis, envs, accs, method="qr", **options)
    assert auto_model.lam == qr_model.lam
    assert auto_model.reflections == qr_model.reflections
    difference = auto_model.coefficients - qr_model.coefficients
    assert linalg.norm(difference) < 1e-8 * linalg.norm(qr_model.coefficients)


@pytest.mark.parametrize("reflections", [True, False])
@pytest.mark.parametrize(
    ("lam", "expected_solvers"),
    [
        (None, ["refinement", "deflation"]),  # normal equations cannot resolve the pair rule's λ
        (1e-5, ["refinement", "refinement"]),
        (1e-11, ["deflation", "deflation"]),
    ],
)
def test_default_method_is_as_accurate_as_qr(
    reflections, lam, expected_solvers, successful_solvers
):
    basis = Basis((6, 12, 5), **LOW_INDEX_OPTIONS)
    for rule in (THREE_BODY_RULE, PAIR_RULE):
        envs, accs = simulate_dataset(rule, 4)
        assert_default_matches_qr(basis, envs, accs, reflections=reflections, lam=lam)
    assert successful_solvers == expected_solvers


def has_no_negative_bearing(centre, factors):
    return all(factor.m >= 0 for factor in factors)


@pytest.mark.parametrize(
    ("basis", "has_real_axis"),
    [
        (Basis((3, 4), 5, "heading") + Basis((0, 2, 2), 2, "heading"), True),
        (Basis((2, 2), 5, "vertical", history=History(1, True, True, "velocity", (2, 0))), True),
        (Basis((3, 4), 5, "vertical", filter=has_no_negative_bearing), False),
    ],
)
def test_default_method_matches_qr_in_3d(basis, has_real_axis, successful_solvers, monkeypatch):
    monkeypatch.setattr(fit_module, "MAX_QR_COLUMNS", 0)
    envs, _ = simulate_dataset(ManyBody(dims=3), 1, history=1)
    rng = np.random.default_rng(0)
    coefficients = rng.normal(size=2 * len(basis)).view(complex) / basis.smoothness()
    accs = dace.Model(basis, coefficients).predict(envs)
    for noise in 0.1, 1e-7:
        assert_default_matches_qr(basis, envs, rng.normal(accs, noise), self_fit="joint")
    assert successful_solvers == ["refinement", "deflation"]
    axis_gram = GramProblem(basis, envs, accs, False, 4).grams[1]
    assert np.isrealobj(axis_gram.matrix) == has_real_axis


@pytest.mark.parametrize(
    ("extra_basis", "expected_solvers"),
    [
        (Basis((3, 3), **LOW_INDEX_OPTIONS), ["deflation"]),  # duplicate columns
        (Basis((0, 3), 1e-6, maxl=0, maxm=1), ["deflation"]),  # zero columns
        (Basis((4, 7), **LOW_INDEX_OPTIONS), []),  # too many duplicates, which need QR
    ],
)
def test_default_method_matches_qr_on_a_singular_design(
    extra_basis, expected_solvers, successful_solvers, monkeypatch
):
    monkeypatch.setattr(fit_module, "MAX_QR_COLUMNS", 0)
    basis = Basis((4, 7), **LOW_INDEX_OPTIONS) + extra_basis
    assert_default_matches_qr(basis, *simulate_dataset(PAIR_RULE, 1), self_fit="joint")
    assert successful_solvers == expected_solvers


def test_default_method_fits_zero_to_a_zero_design_or_target(monkeypatch):
    monkeypatch.setattr(fit_module, "MAX_QR_COLUMNS", 0)
    envs, accs = simulate_dataset(PAIR_RULE, 1)
    assert not dace.fit(Basis((0, 3), 1e-6), envs, accs).coefficients.any()
    assert not dace.fit(Basis((3, 3)), envs, 0 * accs).coefficients.any()


def test_refinement_rejects_a_lambda_that_it_cannot_resolve():
    basis = Basis((6, 12), **LOW_INDEX_OPTIONS)
    problem = GramProblem(basis, *simulate_dataset(PAIR_RULE, 1), True, 4)
    assert solve_by_refinement(problem, [None]) is None


@pytest.mark.parametrize("self_fit", ["staged", "self_first", "joint"])
@pytest.mark.parametrize("method", ["qr", "normal"])
def test_stages_match_dense_least_squares(self_fit, method):
    basis = Basis((3, 3), history=History(1, own=True, selfterm_degree=(2, 0)), **REFERENCE_SCALES)
    envs, accs = simulate_dataset(MIXED_RULE, 2, history=1)
    model = dace.fit(basis, envs, accs, lam=1e-3, lam_self=1e-2, self_fit=self_fit, method=method)
    design = basis.evaluate(envs)
    gamma = basis.smoothness()
    residuals = accs @ [1, 1j]
    for block in BLOCK_ORDERS[self_fit] or [None]:
        column_mask = basis.columns.block == block if block else np.ones(len(basis), bool)
        block_design = design[:, column_mask]
        lam = 1e-2 if block == "self" else 1e-3
        penalties = lam * np.sqrt(gamma[column_mask]) * linalg.norm(block_design, axis=0)
        augmented_design = np.r_[block_design, np.diag(penalties)]
        expected = linalg.lstsq(augmented_design, np.r_[residuals, 0 * penalties])[0]
        assert np.allclose(model.coefficients[column_mask], expected, rtol=1e-6, atol=1e-8)
        residuals = residuals - block_design @ expected


@pytest.mark.parametrize("self_fit", ["staged", "self_first"])
def test_second_basis_of_a_sum_is_fitted_as_the_self_term(self_fit):
    interactions = Basis((1, 3), **LOW_INDEX_OPTIONS)
    self_term = Basis((5,), **LOW_INDEX_OPTIONS)
    envs, accs = simulate_dataset(PAIR_RULE, 1)
    model = dace.fit(
        interactions + self_term, envs, accs, lam=1e-3, lam_self=0.1, self_fit=self_fit
    )
    stages = [(interactions, 1e-3), (self_term, 0.1)]
    expected = {}
    residuals = accs
    for basis, lam in stages if self_fit == "staged" else stages[::-1]:
        stage_model = dace.fit(basis, envs, residuals, lam=lam)
        expected[basis] = stage_model.coefficients
        residuals = residuals - stage_model.predict(envs)
    assert (model.lam, model.lam_self) == ((1e-3,), (0.1,))
    assert_allclose(
        model.coefficients, np.r_[expected[interactions], expected[self_term]], rtol=1e-8
    )


def test_wall_term_is_fitted_with_the_interactions():
    assert set(Basis((2, 2)).with_wall(dace.Circle((0, 0), 9)).columns.block) == {"plain"}


@pytest.mark.parametrize("reflections", [True, False])
def test_scikit_learn_ridge_solver_matches_the_built_in_ridge(reflections):
    basis = Basis((3, 4))
    envs, accs = simulate_dataset(ManyBody(twist=0.3), 1)
    expected = dace.fit(basis, envs, accs, reflections=reflections, lam=0.1, prior=None)
    actual = dace.fit(basis, envs, accs, reflections=reflections, solver=ScikitRidge(0.01))
    assert np.allclose(expected.coefficients, actual.coefficients)


@pytest.mark.parametrize("frame", [None, "heading"])
def test_statistics_from_workers_pool_to_those_of_one_pass(frame, monkeypatch):
    basis = Basis((3, 4, 3), frame=frame, **REFERENCE_SCALES)
    rule = ManyBody(three=2, dims=3 if frame else 2)

    def summarise_dataset(seed, dataset):
        return dace.statistics(basis, *dataset).arrays()

    datasets = [simulate_dataset(rule, 1, first_seed=seed) for seed in range(3)]
    sweep_result = sw.sweep(summarise_dataset, [{"dataset": dataset} for dataset in datasets])
    groups = dace.Statistics.from_sweep(basis, sweep_result)
    monkeypatch.setattr(design_module, "MAX_CHUNK_SAMPLES", 100)
    for reflections in (False, True):
        pooled_model = dace.fit(sum(groups), reflections=reflections)
        direct_model = dace.fit(basis, *simulate_dataset(rule, 3), reflections=reflections)
        assert pooled_model.lam == direct_model.lam
        assert np.allclose(pooled_model.coefficients, direct_model.coefficients)
    smaller_basis = Basis((2, 3), frame=frame, **REFERENCE_SCALES)
    assert np.allclose(
        dace.fit(sum(groups).subset(smaller_basis)).coefficients,
        dace.fit(smaller_basis, *simulate_dataset(rule, 3)).coefficients,
    )
    expected_error = dace.fit(basis, *simulate_dataset(rule, 2)).error(*datasets[2])
    assert dace.cross_validate(groups)[2] == pytest.approx(
        expected_error, rel=0.2 if frame else 1e-6
    )
    with pytest.raises(ValueError, match="same scales"):
        groups[0].subset(Basis((2, 3), frame=frame, vscale=3))


@pytest.mark.parametrize(("method", "summary_key"), [("qr", "Triangle 0"), ("normal", "Gram 0")])
def test_statistics_arrays_keep_their_keys_and_are_restored(method, summary_key):
    basis = Basis((2, 2), **REFERENCE_SCALES)
    statistics = dace.statistics(basis, *simulate_dataset(PAIR_RULE, 1), method=method)
    arrays = statistics.arrays()
    metadata_keys = {"samples", "dt", "support", "length_unit", "time_unit", "y_axis"}
    assert set(arrays) == metadata_keys | {summary_key}
    sweep_result = {key: array[None] for key, array in arrays.items()}
    [restored_statistics] = dace.Statistics.from_sweep(basis, sweep_result)
    expected = dace.fit(statistics, lam=0.1).coefficients
    assert_allclose(dace.fit(restored_statistics, lam=0.1).coefficients, expected)


def test_selection_of_lambda_and_basis_matches_separate_fits():
    training = simulate_dataset(THREE_BODY_RULE, 1)
    validation = simulate_dataset(THREE_BODY_RULE, 2, first_seed=50)
    lams = np.geomspace(1e-8, 1, 9)
    candidates = [
        Basis((4, 6), **LOW_INDEX_OPTIONS),
        Basis((4, 6, 5), **LOW_INDEX_OPTIONS),
        Basis((4, 6), cutoff=2),
    ]
    selection = dace.select_basis(candidates, training, validation, lams)
    errors = [
        [dace.fit(basis, *training, lam=lam).error(*validation) for lam in lams]
        for basis in candidates
    ]
    assert np.allclose(selection.errors, np.min(errors, axis=1))
    assert selection.position == 1
    assert selection.model.lam == (lams[np.argmin(errors[1])],)
    assert selection.statistics.samples == 2700
    statistics = dace.statistics(candidates[1], *training)
    path_errors = [model.error(*validation) for model in dace.fit_path(statistics, lams)]
    assert np.allclose(path_errors, errors[1])
    assert dace.shared_lambda([statistics, statistics]) == dace.fit(statistics).lam[0]


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda data: dace.statistics((2, 2), *data), "basis must be a Basis, not tuple"),
        (lambda data: dace.statistics(Basis((3,)), *data).subset((1,)), "basis must be a Basis"),
        (lambda data: dace.fit_ar1((2, 2), *data, *data), "basis must be a Basis"),
        (lambda data: dace.select_basis([(2, 2)], data, data), "candidates must be a Basis"),
        (lambda data: dace.cross_validate([data, data]), "groups must be the result of"),
        (lambda data: dace.shared_lambda([data]), "groups must be the result of"),
    ],
)
def test_argument_of_the_wrong_type_is_named(invalid_call, message):
    with pytest.raises(TypeError, match=message):
        invalid_call(simulate_dataset(PAIR_RULE, 1))


def test_empty_times_are_named():
    with pytest.raises(ValueError, match="times is empty"):
        dace.trajectory_data(PAIR_RULE.simulate(3, seed=0), times=np.arange(0))


def test_ar1_recovers_the_autocorrelation_of_the_noise():
    runs = [PAIR_RULE.simulate(30, seed=seed) for seed in range(6)]
    envs, accs, lagged_envs, lagged_accs = dace.trajectory_data(
        runs, 5, times=range(1, 60, 2), lagged=True
    )
    rng = np.random.default_rng(0)
    lagged_noise = rng.normal(0, 0.5, accs.shape)
    noisy_accs = accs + 0.8 * lagged_noise + rng.normal(0, 0.1, accs.shape)
    noisy_lagged_accs = lagged_accs + lagged_noise
    ar1 = dace.fit_ar1(Basis((4, 6)), envs, noisy_accs, lagged_envs, noisy_lagged_accs)
    assert ar1.rho == pytest.approx(0.8, abs=0.03)
    residuals = ar1.predict(envs, lagged_envs, noisy_lagged_accs) - noisy_accs
    assert np.std(residuals) == pytest.approx(0.1, rel=0.05)
