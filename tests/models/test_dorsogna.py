import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference_implementations.models import compute_dorsogna_acceleration, integrate_dorsogna

import swarmlib as sw
from swarmlib.models import DOrsogna


def compute_shape_statistics(positions):
    """Return the 5th, 50th and 95th percentiles of the radius, and the mean spacing."""
    radii = np.linalg.norm(positions - positions.mean(axis=1, keepdims=True), axis=2)
    mean_spacing = sw.order.nearest_neighbour_distance(sw.Trajectory(positions)).mean()
    return [*np.percentile(radii, [5, 50, 95], axis=1).mean(axis=1), mean_spacing]


@pytest.mark.parametrize("dims", [2, 3])
def test_run_converges_to_scipy_solution_at_second_order(dims):
    model = DOrsogna(C=2, ell=0.5, dims=dims)
    # The force is discontinuous at distance 0, so a lattice start rules out close encounters.
    lattice_shape = (4, 5) if dims == 2 else (2, 2, 5)
    positions = np.indices(lattice_shape, dtype=float).reshape(dims, -1).T
    start = (positions, np.random.default_rng(0).uniform(-0.2, 0.2, positions.shape))
    expected = integrate_dorsogna(model, *start, [1.0], method="DOP853", rtol=1e-11, atol=1e-12)
    errors = []
    for step in (0.02, 0.01, 0.005):
        run = model.simulate(duration=1, record_every=1, start=start, step=step)
        errors.append(np.abs([run.positions[-1:], run.velocities[-1:]] - expected).max())
    # Over 25 seeds: an order of 2.00 ± 0.01, and a final error of (4 ± 1)e-6.
    assert_allclose(np.log2(np.divide(errors[:-1], errors[1:])), 2, atol=0.15)
    assert errors[-1] < 2e-5


@pytest.mark.parametrize("agent_count", [2, 3, 7, 8, 9, 33, 128, 200, 259])
@pytest.mark.parametrize("dims", [2, 3])
def test_acceleration_matches_reference(agent_count, dims):
    model = DOrsogna(C=0.7, ell=0.3, alpha=1.1, beta=0.4, Ca=1.3, ell_a=2, dims=dims)
    rng = np.random.default_rng(agent_count)
    positions, velocities = rng.uniform(-1, 1, (2, agent_count, dims))
    run = model.simulate(duration=1e-7, record_every=1e-7, start=(positions, velocities))
    expected = compute_dorsogna_acceleration(model, positions, velocities)
    assert_allclose((run.velocities[1] - velocities) / 1e-7, expected, atol=2e-4)


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("ell", [0.05, 1, 4])
def test_pair_force_has_single_precision_in_compact_and_in_wide_swarm(dims, ell):
    model = DOrsogna(C=0.7, ell=ell, alpha=0, beta=0, ell_a=2, dims=dims)
    distances = 2 * min(ell, 1) * np.linspace(0.01, 4, 41)  # the polynomial ends at 1.6
    direction = np.eye(dims)[-1]
    forces = []
    for distance in distances:
        start = np.outer([0, distance], direction), np.zeros((2, dims))
        run = model.simulate(duration=1e-7, record_every=1e-7, start=start)
        forces.append(run.velocities[1, 1] @ direction / 1e-7)
    amplitude_sum = (0.7 / ell + 1) / 2
    assert_allclose(forces, model.pair_force(distances), rtol=0, atol=4e-7 * amplitude_sum)


def test_squared_speed_of_single_agent_is_logistic():
    run = DOrsogna().simulate(duration=5, start=([(0, 0)], [(0.1, 0)]))
    expected = np.sqrt(3 / (1 + (3 / 0.01 - 1) * np.exp(-3 * run.times)))
    assert_allclose(run.velocities[:, 0, 0], expected, rtol=1e-12)


def test_coincident_agents_exert_no_force():
    run = DOrsogna().simulate(duration=1, start=(np.zeros((2, 2)), np.zeros((2, 2))))
    assert not run.positions.any()


def test_run_is_equivariant_under_translation_rotation_and_permutation():
    rng = np.random.default_rng(1)
    positions, velocities = rng.uniform(-1, 1, (2, 30, 3))
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    permutation = rng.permutation(30)
    translation = 1e5
    model = DOrsogna(dims=3)
    run = model.simulate(duration=0.5, start=(positions, velocities))
    transformed_start = (
        positions[permutation] @ rotation + translation,
        velocities[permutation] @ rotation,
    )
    transformed_run = model.simulate(duration=0.5, start=transformed_start)
    expected = run.positions[:, permutation] @ rotation
    assert_allclose(transformed_run.positions - translation, expected, rtol=0, atol=1e-5)


def test_seed_determines_run_for_any_recording_interval_or_restart():
    model = DOrsogna()
    run = model.simulate(20, 2, 0.05, seed=3)
    assert run.positions.shape == (41, 20, 2)
    assert_array_equal(model.simulate(20, 2, 0.5, seed=3).positions, run.positions[::10])
    assert_array_equal(model.simulate(duration=1, start=run[:21]).positions, run.positions[20:])
    assert (model.simulate(20, 2, 0.05, seed=4).positions != run.positions).all()


def test_default_step_is_constant_on_published_grid():
    ratios = (0.1, 0.5, 0.9, 2, 3)
    assert {DOrsogna(C, ell).default_step(200) for C in ratios for ell in ratios} == {0.01}


@pytest.mark.parametrize(("C", "ell"), [(0.1, 0.5), (0.5, 2)])
@pytest.mark.parametrize("step", [0.01, 0.005])
def test_spacing_of_collapsed_swarm_is_below_resolved_scale(C, ell, step):
    model = DOrsogna(C, ell)
    run = model.simulate(200, 100, 10, seed=0, step=step)
    # Over 5 seeds the distance is at most 0.14 of the resolved scale.
    assert sw.order.nearest_neighbour_distance(run)[-1] < model.resolved_scale(200, step)


def test_shape_matches_run_of_topaz_et_al(shared_data_directory):
    table = np.loadtxt(
        shared_data_directory / "crockers/topaz2015_dorsogna_positions.csv",
        delimiter=",",
        skiprows=1,
    )
    expected = compute_shape_statistics(table[table[:, 1] > 40, 2:].reshape(-1, 500, 2))
    assert_allclose(expected, [0.194, 0.361, 0.451, 0.021], atol=1e-3)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        radial_directions, velocities = np.exp(2j * np.pi * rng.random((2, 500)))
        positions = radial_directions * 0.5 * np.sqrt(rng.random(500))
        start = [np.c_[vectors.real, vectors.imag] for vectors in (positions, velocities)]
        run = DOrsogna(C=0.5, ell=0.25, ell_a=2).simulate(duration=60, record_every=1, start=start)
        # Over 12 seeds the relative error is at most 0.027.
        assert_allclose(compute_shape_statistics(run.positions[41:]), expected, rtol=0.1)


@pytest.mark.parametrize(
    ("model_options", "run_options", "error_type", "message"),
    [
        ({"ell": 0}, {}, ValueError, "ell must be greater than 0"),
        ({"C": "1"}, {}, TypeError, "C must be a number"),
        ({"dims": 4}, {}, ValueError, "2 or 3"),
        ({}, {"step": -0.1}, ValueError, "step must be greater than 0"),
        ({}, {"record_every": -1}, ValueError, "record_every must be greater"),
        ({}, {"duration": 1, "record_every": 10}, ValueError, "longer than duration"),
        ({}, {"start": np.zeros((2, 2, 10)).tolist()}, ValueError, "Transpose"),
        ({"beta": 0}, {}, FloatingPointError, "diverged.*Raise the drag"),
        ({}, {"duration": 1e12}, MemoryError, "Raise record_every"),
    ],
)
def test_invalid_arguments_raise(model_options, run_options, error_type, message):
    with pytest.raises(error_type, match=message):
        DOrsogna(**model_options).simulate(10, **run_options)


def test_collapsed_swarm_has_polarization_and_radius_of_accurate_solution():
    """With a loose solver tolerance, integration error makes it contract further and translate."""
    model = DOrsogna(C=0.1, ell=0.5)
    run = model.simulate(30, 20, 1, seed=0)
    start = (run.positions[0], run.velocities[0])
    reference_run = sw.Trajectory(*integrate_dorsogna(model, *start, run.times, rtol=1e-5))
    # Over 4 seeds: polarization 0.020 ± 0.003, and radii that differ by 0.03 (root mean square).
    assert sw.order.polarization(run)[-5:].max() < 0.1
    assert sw.order.polarization(reference_run)[-5:].max() < 0.1
    median_radius = compute_shape_statistics(run.positions[-5:])[1]
    expected_radius = compute_shape_statistics(reference_run.positions[-5:])[1]
    assert_allclose(median_radius, expected_radius, rtol=0.15)
