"""The columns of a basis: their count, their values and their symmetries."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference_implementations.dace import evaluate_basis_by_definition
from scipy.spatial.transform import Rotation

from swarmlib import dace
from swarmlib.dace import Basis, History, Model
from swarmlib.dace._basis import enumeration

LOW_INDEX_OPTIONS = {"maxl": 0, "maxm": 1}
POSITIONS = np.array([(0, 0, 0), (1, 0.5, 0), (-1, 0, 0.5), (0.3, -0.8, -0.4), (0.2, 1.1, 0.6)])
VELOCITIES = np.array(
    [(1, 0.2, 0.3), (0.8, 0.1, 0), (0.9, -0.1, 0.1), (0.4, 0.6, -0.2), (1.2, -0.3, 0.5)]
)
PAST_VELOCITIES = np.array(
    [0.9 * VELOCITIES + 0.1 * POSITIONS, 0.8 * VELOCITIES - 0.1 * POSITIONS + 0.1]
)
HISTORY_OPTIONS = {
    "maxdeg": (2, 3, 3),
    "inputmap": "tanh",
    "normaliser": (1, 0.5),
    "history": History((1, 2), True, True, selfterm_degree=(3, 2), selfterm_maxm=1),
}
ACCELERATION_HISTORY = History(own=True, neighbours=True, use="acceleration", interaction_degree=2)
FRAMES = [None, "heading", "vertical"]


@pytest.mark.parametrize(
    ("options", "column_counts"),
    [
        ({}, [1269]),
        ({"maxdeg": (2, 3, 3)}, [75]),
        ({"maxdeg": (2, 3, 3), "charge": 0}, [63]),
        ({"maxdeg": (4, 8)}, [374]),
        ({"maxdeg": (4, 8, 4)}, [499]),
        ({"maxdeg": (4, 6, 6)}, [1048]),
        ({"maxdeg": (4, 8, 6, 6)} | LOW_INDEX_OPTIONS, [1332]),
        ({"maxdeg": (6, 12, 8, 6)} | LOW_INDEX_OPTIONS, [2133]),
        ({"maxdeg": (4, 6, 4)} | LOW_INDEX_OPTIONS, [156]),
        ({"maxdeg": (4, 6, 4), "history": History(range(1, 5))} | LOW_INDEX_OPTIONS, [1664]),
        ({"maxdeg": (4, 6, 4), "history": History(own=True)} | LOW_INDEX_OPTIONS, [296]),
        ({"maxdeg": (4, 6, 4), "history": History(neighbours=True)} | LOW_INDEX_OPTIONS, [369]),
        ({"frame": "heading"}, [1894, 2449]),
        ({"frame": "heading", "maxdeg": (2, 3)}, [28, 42]),
        ({"frame": "heading", "maxdeg": (6, 12, 7, 5), "maxa": 1}, [4246, 5342]),
        ({"frame": "vertical"}, [4914, 5718]),
        ({"frame": "vertical", "maxdeg": (2, 3)}, [52, 68]),
    ],
)
def test_column_counts_match_dace_jl(options, column_counts):
    assert list(map(len, Basis(**options).parts)) == column_counts


def test_column_counts_by_body_order_and_of_the_social_force():
    assert repr(Basis()).endswith("1,269 columns (1 1-body, 372 2-body, 896 3-body)>")
    body_orders = Basis((6, 12, 8, 6), **LOW_INDEX_OPTIONS).columns.body_order
    assert np.bincount(body_orders).tolist() == [0, 3, 296, 992, 842]
    assert len(Basis.social_force()) == 28


@pytest.mark.parametrize(
    ("options", "column_counts", "expected"),
    [
        ({"maxdeg": (2, 3, 3, 2)}, [83], (0.3135805851, 0.0680324394)),
        (
            {"maxdeg": (2, 3, 3, 2), "frame": "heading"},
            [118, 172],
            (0.9315400942, 0.1837803943, 0.2692263971),
        ),
        (
            {"maxdeg": (2, 3, 3, 2), "frame": "vertical"},
            [182, 240],
            (0.1523303173, 0.0296922450, 0.7010610350),
        ),
        (HISTORY_OPTIONS, [257], (0.9074836981, 0.1821628504)),
        (
            HISTORY_OPTIONS | {"frame": "heading"},
            [380, 512],
            (0.3182462528, 0.0775184811, 0.0950343870),
        ),
        (
            HISTORY_OPTIONS | {"frame": "vertical"},
            [525, 671],
            (0.5215145315, 0.1214685308, 0.5531779889),
        ),
        (
            {"maxdeg": (2, 3, 3), "inner_envelope": 2, "history": ACCELERATION_HISTORY},
            [250],
            (0.5855233512, 0.0396063049),
        ),
    ],
)
def test_predictions_match_dace_jl(options, column_counts, expected):
    basis = Basis(cutoff=2, **options)
    dims = len(expected)
    envs = dace.environments(
        POSITIONS[:, :dims], VELOCITIES[:, :dims], 2, past=PAST_VELOCITIES[..., :dims], dt=0.1
    )
    model = Model(basis, 1 / basis.smoothness())
    assert list(map(len, basis.parts)) == column_counts
    assert model.predict(envs)[0] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("pure", [True, False])
def test_design_matches_the_sum_over_neighbour_tuples_up_to_body_order_5(frame, pure):
    basis = Basis((3, 5, 4, 3, 3), 3, frame, maxl=1, maxm=2, maxa=1, inner_envelope=1, pure=pure)
    positions, velocities = np.random.default_rng(0).normal(size=(2, 6, basis.dims))
    envs = dace.environments(0.7 * positions, velocities, np.inf)
    expected = evaluate_basis_by_definition(basis, envs[2])
    assert np.allclose(basis.evaluate(envs)[2], expected, rtol=1e-10, atol=1e-12)
    assert (expected[basis.columns.body_order == 5] != 0).all()


def make_random_model(basis, rng, is_chiral):
    coefficients = rng.normal(size=(len(basis), 2)) @ [1, 1j] / basis.smoothness()
    return Model(basis, coefficients if is_chiral else coefficients.real)


def predict_accelerations(model, states):
    positions, velocities, *past = states
    return model.predict(dace.environments(positions, velocities, past=past, dt=0.5))


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    "options",
    [
        {"maxdeg": (3, 4, 3, 3)},
        HISTORY_OPTIONS,
        {"maxdeg": (2, 3), "history": ACCELERATION_HISTORY},
    ],
)
def test_predictions_are_equivariant_and_mirror_symmetric_unless_chiral(frame, options):
    rng = np.random.default_rng(0)
    basis = Basis(frame=frame, **options)
    dims = basis.dims
    rotation_vector = rng.normal(size=3) * [frame == "heading", 0, 1]
    rotation = Rotation.from_rotvec(rotation_vector).as_matrix()[:dims, :dims]
    reflection = np.diag([1, -1, 1][:dims])
    states = rng.normal(size=(4, 40, dims))  # positions, velocities and two past velocities
    states[0] *= 3
    states[1, 0] = 0  # at rest, so a past velocity gives the heading
    transformed_states = states @ rotation
    transformed_states[0] += 17
    tolerances = {"rtol": 1e-10, "atol": 1e-10}
    for is_chiral in (False, True):
        model = make_random_model(basis, rng, is_chiral)
        permutation = rng.permutation(40)
        accs = predict_accelerations(model, states)
        transformed_accs = predict_accelerations(model, transformed_states[:, permutation])
        assert np.allclose(transformed_accs, accs[permutation] @ rotation, **tolerances)
        reflected_accs = predict_accelerations(model, states @ reflection)
        assert np.allclose(reflected_accs, accs @ reflection, **tolerances) != is_chiral


@pytest.mark.parametrize("options", [{"maxdeg": (3, 6, 4, 3)}, {"pure": False}, HISTORY_OPTIONS])
def test_prediction_equals_the_design_times_the_coefficients(options):
    rng = np.random.default_rng(0)
    basis = Basis(**options) + Basis((0, 3), cutoff=8)
    positions, velocities, *past = rng.normal(size=(4, 75, 2))
    envs = dace.environments(6 * positions, velocities / 2, 9, past=past, dt=1)
    model = make_random_model(basis, rng, is_chiral=True)
    products = basis.evaluate(envs) * model.coefficients
    for body_order, term in enumerate(model.contributions(envs), 1):
        expected = products[:, basis.columns.body_order == body_order].sum(axis=1)
        assert np.allclose(term @ [1, 1j], expected)
    assert np.allclose(model.predict(envs) @ [1, 1j], products.sum(axis=1))


def test_too_few_neighbours_or_no_heading_give_exactly_zero():
    basis = Basis((2, 3, 3, 3))
    design = basis.evaluate(dace.environments(POSITIONS[:3, :2], VELOCITIES[:3, :2]))
    assert (design.any(axis=0) == (basis.columns.body_order < 4)).all()
    stationary_envs = dace.environments(POSITIONS, 0 * VELOCITIES)
    assert not Basis((2, 3), frame="heading").evaluate(stationary_envs).any()


def test_design_is_independent_of_thread_count_and_pickling():
    positions, velocities = np.random.default_rng(0).normal(size=(2, 1500, 2))
    envs = dace.environments(30 * positions, velocities)
    basis = Basis()
    unpickled_basis = pickle.loads(pickle.dumps(basis))
    assert np.array_equal(basis.evaluate(envs, n_jobs=1), unpickled_basis.evaluate(envs, n_jobs=3))


@pytest.mark.parametrize("frame", [None, "heading", "vertical"])
@pytest.mark.parametrize("agent_count", [1, 2, 12, 80])
def test_single_environment_equals_its_row_of_a_batch(frame, agent_count):
    history = History(1, own=True, neighbours=True, selfterm_degree=(2, 0))
    basis = Basis((2, 2, 2), cutoff=2, frame=frame, history=history, normaliser=(1, 1))
    shape = (3, agent_count, basis.dims)
    positions, velocities, past = np.random.default_rng(0).normal(size=shape)
    envs = dace.environments(positions, velocities, cutoff=9, past=[past], dt=1)
    expected = basis.evaluate(envs + envs)[agent_count - 1]
    np.testing.assert_allclose(basis.evaluate(envs[-1:])[0], expected, rtol=1e-11, atol=1e-13)


def test_threads_evaluate_single_environments_of_bases_of_any_size_at_once():
    positions, velocities = np.random.default_rng(0).normal(size=(2, 100, 2))
    envs = dace.environments(positions, velocities, cutoff=5)
    bases = [Basis((2, 2)), Basis((4, 6)), Basis((3,))]

    def evaluate_sample(index):
        return np.hstack([basis.evaluate(envs[index : index + 1])[0] for basis in bases])

    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(evaluate_sample, range(len(envs))))
    assert np.allclose(rows, np.hstack([basis.evaluate(envs) for basis in bases]))


def test_use_does_not_change_the_pickle_of_a_sum_of_bases():
    basis = Basis((2, 2)) + Basis((0, 3), cutoff=2)
    expected = pickle.dumps(basis)
    design = basis.evaluate(make_2d_environments())
    assert pickle.dumps(basis) == expected
    assert np.array_equal(pickle.loads(expected).evaluate(make_2d_environments()), design)


def test_composite_of_a_list_equals_the_sum():
    members = [Basis((2, 2)), Basis((0, 3), cutoff=2)]
    assert {dace.Composite(members)} == {members[0] + members[1]}


def test_column_limit_counts_both_parts_and_is_inclusive(monkeypatch):
    # Each cutoff is new, so that no basis comes from the cache. They have 28 + 42 columns.
    monkeypatch.setattr(enumeration, "MAX_COLUMNS", 70)
    assert len(Basis((2, 3), cutoff=1.01, frame="heading")) == 70
    monkeypatch.setattr(enumeration, "MAX_COLUMNS", 69)
    with pytest.raises(ValueError, match="more than 69 columns"):
        Basis((2, 3), cutoff=1.02, frame="heading")
    assert len(Basis((2, 3), cutoff=1.03, frame="heading", filter=lambda *_: True)) == 70


def make_2d_environments(cutoff=None):
    return dace.environments(POSITIONS[:, :2], VELOCITIES[:, :2], cutoff)


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: Basis((40,) * 4), r"maxdeg=\(40, 40, 40, 40\).*more than 40,000 columns"),
        (lambda: Basis((100, 100), maxl=100, maxm=100), "more than 40,000 columns"),
        (lambda: Basis((10**9,) * 5, maxm=10**6), "degree of more than 100"),
        (lambda: Basis((2, 2), history=History((1, 2), selfterm_degree=(90, 90))), "would have"),
        (lambda: Basis((0,)), "no functions"),
        (lambda: History((1, 4)), "consecutive"),
        (lambda: Basis().evaluate(dace.environments(POSITIONS, VELOCITIES)), "frame='heading'"),
        (lambda: Basis().evaluate(make_2d_environments(cutoff=3)), "cutoff=5"),
        (lambda: Basis(**HISTORY_OPTIONS).evaluate(make_2d_environments()), "history=2"),
    ],
)
def test_invalid_input_raises_value_error(invalid_call, message):
    with pytest.raises(ValueError, match=message):
        invalid_call()
