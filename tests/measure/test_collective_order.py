"""Heading order, states, velocity correlation and number fluctuations."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import swarmlib as sw
from swarmlib.measure import (
    classify_states,
    compute_heading_order,
    compute_number_fluctuations,
    compute_velocity_correlation,
)

MEASURES = [
    compute_heading_order,
    classify_states,
    compute_velocity_correlation,
    compute_number_fluctuations,
]


def make_gappy_trajectory(dims=2, box=None, **attributes):
    rng = np.random.default_rng(dims)
    positions = rng.uniform(0, 10, (12, 15, dims))
    velocities = rng.normal(size=positions.shape) + np.sin(positions / 2)
    positions[rng.random(positions.shape[:2]) < 0.2] = np.nan
    positions[3] = np.nan
    positions[4, 1:] = np.nan
    velocities[5, 0] = np.nan
    velocities[6, 1] = 0
    return sw.Trajectory(positions, velocities, box=box, **attributes)


def iterate_valid_frames(traj):
    for positions, velocities in zip(traj.positions, traj.velocities):
        valid_mask = ~np.isnan(positions + velocities).any(axis=1)
        yield positions[valid_mask], velocities[valid_mask]


def normalise_rows(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("dims", [2, 3])
def test_heading_order_matches_reference(dims):
    traj = make_gappy_trajectory(dims)
    expected = np.full((traj.n_frames, 2), np.nan)
    for frame, (positions, velocities) in enumerate(iterate_valid_frames(traj)):
        moving_mask = velocities.any(axis=1)
        if moving_mask.sum() > 1:
            headings = normalise_rows(velocities[moving_mask])
            directions = normalise_rows(positions[moving_mask] - positions[moving_mask].mean(0))
            moment = directions.T @ headings / len(headings)
            expected[frame, 0] = np.linalg.norm(headings.mean(axis=0))
            expected[frame, 1] = np.linalg.norm(moment - moment.T) / np.sqrt(2)
    assert_allclose(compute_heading_order(traj).to_dataarray().T, expected)


def test_states_of_scripted_frames_across_a_periodic_boundary():
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    radial = np.c_[np.cos(angles), np.sin(angles)]
    tangential = np.c_[-np.sin(angles), np.cos(angles)]
    parallel = np.ones_like(radial)
    velocities = [radial, parallel, tangential, tangential + 1.7 * radial, 0 * radial]
    traj = sw.Trajectory([radial % 10] * 5, velocities, box=10)
    assert_array_equal(classify_states(traj), ["swarm", "polarised", "milling", "transition", ""])
    assert classify_states(traj, high=0.4)[3] == "milling"


def test_shiners_match_the_published_table(shared_data_directory):
    directory = shared_data_directory / "schools"
    rows = pd.read_csv(directory / "golden_shiner_transition_observations.csv")
    expected = pd.read_csv(directory / "golden_shiner_transition_frames.csv")
    traj = sw.Trajectory.from_sightings(
        rows.teaching_frame,
        pd.factorize(rows.track_id)[0],
        rows[["x_px", "y_px"]],
        rows[["vx_source", "vy_source"]],
    )
    states = classify_states(traj)
    assert_allclose(states.polarization, expected.polarisation, atol=1e-12)
    assert_allclose(states.rotation, expected.rotation, atol=1e-12)
    assert_array_equal(states, expected.published_state_rule)


@pytest.mark.parametrize(
    ("dims", "box", "quantity"),
    [(2, None, "velocity"), (3, 10, "velocity"), (2, (10, np.inf), "speed"), (3, None, "heading")],
)
def test_velocity_correlation_matches_reference(dims, box, quantity):
    traj = make_gappy_trajectory(dims, box)
    edges = np.array([1, 2.5, 3, 3.2, 7])
    distances = []
    products = []
    sighting_count = 0
    for positions, values in iterate_valid_frames(traj):
        if quantity == "speed":
            values = np.linalg.norm(values, axis=1, keepdims=True)
        if quantity == "heading":
            positions = positions[values.any(axis=1)]
            values = normalise_rows(values[values.any(axis=1)])
        if len(values) < 2:
            continue
        values = values - values.mean(axis=0)
        pair_mask = ~np.eye(len(values), dtype=bool)
        offsets = sw.geometry.displacement(positions[:, None], positions, traj.box)
        distances.extend(np.linalg.norm(offsets, axis=-1)[pair_mask])
        products.extend((values @ values.T)[pair_mask] / (values**2).sum(axis=1).mean())
        sighting_count += len(values)
    counts = np.histogram(distances, edges)[0]
    result = compute_velocity_correlation(traj, bins=edges, quantity=quantity)
    assert_array_equal(2 * result.pair_count, counts)
    assert_allclose(result, np.histogram(distances, edges, weights=products)[0] / counts)
    cumulative = np.less.outer(distances, edges[1:]).T @ products / sighting_count
    assert_allclose(result.cumulative_correlation, cumulative)


def test_correlation_length_of_a_plane_wave_is_the_first_bessel_zero():
    positions = np.random.default_rng(0).random((20, 400, 2))
    phases = 4 * np.pi * positions[..., 0]
    traj = sw.Trajectory(positions, np.stack([5 + np.cos(phases), np.sin(phases)], -1), box=1)
    result = compute_velocity_correlation(traj)
    # C = J0(kr), whose first zero is at 2.405, where J1 is 0.519.
    length = 2.405 / (4 * np.pi)
    assert result.correlation_length == pytest.approx(length, rel=0.02)
    assert result.susceptibility == pytest.approx(400 * length * 0.519 / 2, rel=0.05)
    assert np.isnan(compute_velocity_correlation(traj, [0, 0.05, 0.1]).correlation_length)


def test_anticorrelated_pair_has_zero_correlation_length():
    traj = sw.Trajectory([[[0, 0], [1, 0]]], [[[0, 1], [1, 0]]])
    result = compute_velocity_correlation(traj)
    assert_allclose(result.dropna("distance"), [-1])
    assert result.correlation_length == result.susceptibility == 0


@pytest.mark.parametrize("dims", [2, 3])
def test_subtracted_modes_do_not_change_the_correlation(dims):
    traj = make_gappy_trajectory(dims)
    matrix = np.random.default_rng(0).normal(size=(dims, dims))
    flow = traj.positions @ (matrix - matrix.T + 2 * np.eye(dims)) + 3
    options = {"subtract_rotation": True, "subtract_dilatation": True, "bins": 5}
    result = compute_velocity_correlation(
        traj.replace(velocities=traj.velocities + flow), **options
    )
    assert_allclose(result, compute_velocity_correlation(traj, **options))
    assert compute_velocity_correlation(traj.replace(velocities=flow), **options).isnull().all()


@pytest.mark.parametrize("region", ["box", "open 3D", "disc", "annulus"])
def test_independent_agents_have_poisson_number_fluctuations(region):
    rng = np.random.default_rng(0)
    arena = sw.dace.Annulus((0, 0), 1, 2) if region == "annulus" else None
    if region in ("disc", "annulus"):
        points = (arena or sw.dace.Circle((0, 0), 2)).draw_uniform_points(40_000, rng)
        positions = points.reshape(400, 100, 2)
    else:
        positions = rng.random((400, 100, 2 if region == "box" else 3))
    positions[::2, 50:] = np.nan
    positions[::7] = np.nan
    traj = sw.Trajectory(positions, box=1 if region == "box" else None)
    result = compute_number_fluctuations(traj, arena=arena)
    assert_allclose(result**2, result.mean_count, rtol=0.08)
    assert result.exponent == pytest.approx(0.5, abs=0.02)


def test_number_fluctuations_match_histograms():
    traj = make_gappy_trajectory(box=10)[5:]
    counts = np.array(
        [
            np.histogram2d(*points[mask].T, 4, [(0, 10)] * 2)[0]
            for points, mask in zip(traj.positions, traj.present)
        ]
    )
    result = compute_number_fluctuations(traj, [2.5])
    assert_allclose(result.mean_count, counts.mean())
    assert_allclose(result**2, counts.var(axis=(1, 2), ddof=1).mean())


def test_clusters_have_giant_number_fluctuations():
    rng = np.random.default_rng(0)
    positions = rng.random((100, 1, 2)) + rng.normal(0, 0.12, (100, 1000, 2))
    assert compute_number_fluctuations(sw.Trajectory(positions, box=1)).exponent > 0.8
    static = sw.Trajectory([positions[0]] * 3, box=1)
    assert_array_equal(compute_number_fluctuations(static, ensemble="time"), 0)


@pytest.mark.parametrize("measure", [measure for measure in MEASURES if measure != classify_states])
def test_results_are_independent_of_storage_and_units(measure):
    traj = make_gappy_trajectory()
    table = traj.sightings
    scaled = sw.Trajectory.from_sightings(
        table.frame_indices,
        table.agent_indices,
        table.positions * 1e-7,
        table.velocities * 1e-12,
        dt=1e5,
        storage="sparse",
    )
    results = [measure(traj), measure(scaled)]
    if measure is compute_heading_order:
        results = [result.to_dataarray() for result in results]
    assert_allclose(*results)
    assert "positions" not in vars(scaled)


@pytest.mark.parametrize("measure", MEASURES)
def test_results_are_saved_and_drawn(measure, tmp_path):
    result = measure(make_gappy_trajectory(length_unit="cm", time_unit="s"))
    result.to_netcdf(tmp_path / "result.nc")
    load = xr.load_dataset if measure is compute_heading_order else xr.load_dataarray
    loaded = load(tmp_path / "result.nc")
    xr.testing.assert_equal(loaded, result)
    ax = sw.plot.measure(loaded, label="control")
    assert ax.get_xlabel() in ("time (s)", "rotation", "distance (cm)", "mean number of agents")
    assert ax.has_data()


@pytest.mark.parametrize("shape", [(0, 3, 2), (3, 0, 2), (3, 1, 3), (3, 4, 2)])
def test_degenerate_trajectories_give_undefined_results(shape):
    traj = sw.Trajectory(np.zeros(shape))
    assert (classify_states(traj) == "").all()
    assert np.isnan(compute_velocity_correlation(traj).correlation_length)
    assert np.isnan(compute_number_fluctuations(traj).exponent)


@pytest.mark.parametrize(
    ("measure", "arguments", "message"),
    [
        (classify_states, {"low": 0.7}, "low must not exceed high"),
        (compute_velocity_correlation, {"bins": [2, 1]}, "increasing edges"),
        (compute_velocity_correlation, {"bins": 0.5}, "bins must be an integer"),
        (compute_velocity_correlation, {"quantity": "speed", "subtract_rotation": True}, "vectors"),
        (compute_number_fluctuations, {"window_sizes": [0]}, "positive lengths"),
        (compute_number_fluctuations, {"arena": sw.dace.Circle((0, 0), 1)}, "outside the arena"),
    ],
)
def test_invalid_arguments_are_named(measure, arguments, message):
    with pytest.raises(ValueError, match=message):
        measure(make_gappy_trajectory(), **arguments)


@pytest.mark.parametrize("scale", [1, 0.1, 2.54])
def test_correlation_bins_whole_pixel_distances_alike_in_any_unit(scale):
    rng = np.random.default_rng(0)
    pixels = rng.integers(12, size=(5, 30, 2))
    edges = np.arange(1, 6)
    first, second = np.triu_indices(30, 1)
    expected, _ = np.histogram(np.linalg.norm(pixels[:, first] - pixels[:, second], axis=-1), edges)
    traj = sw.Trajectory(scale * pixels, rng.normal(size=pixels.shape))
    assert_array_equal(compute_velocity_correlation(traj, scale * edges).pair_count, expected)
