"""Directional correlations, their delays and the leader network."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import swarmlib as sw
from swarmlib.measure import (
    compute_directional_correlation,
    compute_directional_delay,
    compute_leader_network,
)

FUNCTIONS = compute_directional_correlation, compute_directional_delay, compute_leader_network


def draw_velocities(frame_count, agent_count, dims=2, seed=0, turn_deviation=0.4):
    """Return the velocities of independent persistent random walkers."""
    rng = np.random.default_rng(seed)
    angles = rng.normal(0, turn_deviation, (2, frame_count, agent_count)).cumsum(axis=1)
    angles += rng.uniform(0, 2 * np.pi, (2, 1, agent_count))
    return np.stack([np.cos(angles[0]), np.sin(angles[0]), np.sin(angles[1])][:dims], axis=-1)


def plant_delays(delays, frame_count=600, dims=2):
    """Return the positions of agents that repeat one walk, each after its delay in frames."""
    walk = draw_velocities(frame_count + max(delays), 1, dims)[:, 0].cumsum(axis=0)
    return walk[np.arange(frame_count)[:, None] + max(delays) - delays]


def compute_reference_curves(traj, max_lag):
    headings = traj.velocities / np.linalg.norm(traj.velocities, axis=-1, keepdims=True)
    padded = np.pad(headings, [(max_lag, max_lag), (0, 0), (0, 0)], constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * max_lag + 1, axis=0)
    return np.ma.masked_invalid(np.einsum("tid,tjdl->tijl", headings, windows)).mean(axis=0)


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("box", [None, 7])
def test_planted_delays_are_exact(dims, box):
    delays = np.array([3, 0, 20, 4])
    positions = plant_delays(delays, dims=dims)
    positions[100:130, 1] = np.nan
    traj = sw.Trajectory(positions % box if box else positions, dt=0.04, box=box, time_unit="s")
    result = compute_directional_delay(traj, max_lag=20)
    assert result.dims == ("leader", "follower")
    assert result.units == "s"
    assert_array_equal(result, (delays - delays[:, None]) * 0.04)


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_curves_match_reference_with_gaps(dims, storage):
    positions = draw_velocities(80, 6, dims).cumsum(axis=0)
    positions[np.random.default_rng(0).random((80, 6)) < 0.1] = np.nan
    positions[30] = np.nan
    positions[:45, 0] = np.nan
    positions[50:, 1] = np.nan  # it overlaps agent 0 too little
    positions[:, 5] = np.nan
    dense = sw.Trajectory(positions)
    table = dense.sightings
    traj = sw.Trajectory.from_sightings(
        table.frame_indices, table.agent_indices, table.positions, ids=range(6), storage=storage
    )
    expected = compute_reference_curves(dense, 5).filled(np.nan)
    expected[[0, 1], [1, 0]] = np.nan
    assert_allclose(compute_directional_correlation(traj, 5), expected, atol=1e-12)


def test_straight_tracks_have_no_delay_and_resting_agents_no_heading():
    traj = sw.Trajectory(np.arange(100)[:, None, None] * [[0.1, 0.3], [0.2, 0.7], [0, 0]])
    network = compute_leader_network(traj)
    assert_array_equal(network.delay, [[0, 0, np.nan], [0, 0, np.nan], [np.nan] * 3])
    assert not network.link.any()
    assert np.isnan(network.hierarchy)


def test_symmetric_peaks_have_no_delay():
    signs = (-1) ** (np.arange(50)[:, None] + [0, 1])
    velocities = np.stack([signs, np.ones_like(signs)], axis=-1)
    assert np.isnan(compute_directional_delay(sw.Trajectory(0 * velocities, velocities))[0, 1])


def test_fragments_are_reduced_to_the_longest_tracks():
    positions = np.full((600, 40, 2), np.nan)
    positions[:, [7, 30]] = plant_delays([0, 2])
    positions[:5, :7] = draw_velocities(5, 7).cumsum(axis=0)
    result = compute_directional_delay(sw.Trajectory(positions), max_tracks=10)
    assert result.leader.values.tolist() == [7, 30]
    assert result.sel(leader=7, follower=30) == 2
    assert (result.omitted_track_count, result.min_overlap) == (38, 41)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("frame_count", [0, 1, 3])
def test_very_short_recordings_are_accepted(function, frame_count):
    result = function(sw.Trajectory(plant_delays([0, 1])[:frame_count]), max_lag=20)
    assert result.sizes["leader"] == 2
    assert result.pair_count == (frame_count > 1)


@pytest.mark.parametrize("dims", [2, 3])
def test_network_recovers_a_chain_in_any_units(dims):
    outsider = draw_velocities(600, 1, dims, seed=1).cumsum(axis=0)
    positions = np.concatenate([plant_delays([0, 1, 5], dims=dims), outsider], axis=1)
    network = compute_leader_network(sw.Trajectory(positions))
    assert np.argwhere(network.link.values).tolist() == [[0, 1], [0, 2], [1, 2]]
    assert_allclose(network.lead_time, [2, 1, -3, np.nan])
    assert network.hierarchy == 1
    rescaled = compute_leader_network(sw.Trajectory(1e-6 * positions[:, ::-1], dt=30))
    assert_allclose(rescaled.p_value[::-1, ::-1], network.p_value, rtol=1e-6)
    assert_allclose(rescaled.lead_time[::-1], 30 * network.lead_time)


def test_links_on_a_cycle_lower_the_hierarchy():
    positions = np.full((4, 600, 4, 2), np.nan)
    for episode, pair in enumerate([[0, 1], [1, 2], [2, 0], [2, 3]]):
        positions[episode][:-30, pair] = plant_delays([0, 3])[:-30]
    network = compute_leader_network(sw.Trajectory(positions.reshape(-1, 4, 2)))
    assert network.link.sum() == 4
    assert network.hierarchy == 0.25


def test_shift_p_value_matches_explicit_shifts():
    velocities = draw_velocities(200, 2, turn_deviation=0.6)
    velocities[:, 1] += np.roll(velocities[:, 0], 2, axis=0)
    network = compute_leader_network(sw.Trajectory(0 * velocities, velocities), max_lag=4)
    headings = velocities / np.linalg.norm(velocities, axis=-1, keepdims=True)
    first, second = (headings - headings.mean(axis=0)).swapaxes(0, 1)
    covariances = np.array([np.vdot(first, np.roll(second, -shift, 0)) for shift in range(200)])
    z_score = covariances[int(network.delay[0, 1])] / covariances.std()
    assert network.shift_p_value[0, 1] == pytest.approx(9 * stats.norm.sf(z_score), rel=1e-6)


@pytest.mark.parametrize(("frame_count", "lag"), [(200, 2), (201, -3)])
def test_direction_p_value_matches_sum_over_frequencies(frame_count, lag):
    velocities = draw_velocities(frame_count, 2, turn_deviation=0.6)
    velocities[:, 1] += 2 * np.roll(velocities[:, 0], lag, axis=0)
    network = compute_leader_network(sw.Trajectory(0 * velocities, velocities), max_lag=4)
    assert network.delay[0, 1] == lag
    headings = velocities / np.linalg.norm(velocities, axis=-1, keepdims=True)
    first, second = np.fft.rfft(headings, axis=0).swapaxes(0, 1)
    terms = -np.vecdot(first, second).imag * np.sin(2 * np.pi * lag * np.fft.rfftfreq(frame_count))
    expected = 9 * stats.norm.sf(terms.sum() / np.linalg.norm(terms))
    assert network.direction_p_value[0, 1] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("turn_deviation", [0.05, 1])
def test_independent_walkers_rarely_have_a_link(turn_deviation):
    false_alarms = []
    for seed in range(40):
        velocities = draw_velocities(300, 6, seed=seed, turn_deviation=turn_deviation)
        traj = sw.Trajectory(velocities.cumsum(axis=0))
        false_alarms.append(compute_leader_network(traj, min_correlation=-1).link.any())
    assert np.mean(false_alarms) <= 0.05
    assert compute_leader_network(traj, min_correlation=-1, alpha=None).link.sum() > 10


def test_equal_agents_are_correlated_but_have_no_leader():
    run = sw.models.Vicsek(2, box=1, radius=2).simulate(6, 3000, seed=0)
    network = compute_leader_network(run)
    assert network.shift_p_value.max() < 1e-6
    assert not network.link.any()


def test_one_coincidence_of_spikes_is_not_significant():
    velocities = np.tile([1.0, 0.0], (500, 2, 1))
    velocities[[100, 103], [0, 1]] = 0, 1
    network = compute_leader_network(sw.Trajectory(0 * velocities, velocities))
    assert network.delay[0, 1] == 3
    assert not network.link.any()


@pytest.mark.parametrize("share", [0.1, 0.25])
def test_followers_lag_informed_agents_by_the_inverse_share(share):
    model = sw.models.Vicsek(0, box=1, radius=2, informed_share=share, preferred_turning_rate=0.005)
    delays = compute_directional_delay(model.simulate(20, 800, seed=0)[500:])
    assert_array_equal(delays[model.is_informed(20), ~model.is_informed(20)], 1 / share)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_results_are_saved_and_drawn(function, tmp_path):
    ids = ["ewe", r"$\lamb$", "dog"]
    result = function(sw.Trajectory(plant_delays([0, 2, 5]), dt=0.1, time_unit="s", ids=ids))
    result.to_netcdf(tmp_path / "result.nc")
    load = xr.load_dataset if isinstance(result, xr.Dataset) else xr.load_dataarray
    restored = load(tmp_path / "result.nc")
    xr.testing.assert_identical(restored, result)
    ax = sw.plot.measure(restored)
    ax.figure.draw_without_rendering()
    assert any("(s)" in axes.get_xlabel() + axes.get_ylabel() for axes in ax.figure.axes)


def test_selected_curves_are_drawn():
    curves = compute_directional_correlation(sw.Trajectory(plant_delays([0, 2, 5])))
    expected = curves.sel(leader=1, follower=2)
    for ax in sw.plot.measure(curves, leader=1), sw.plot.measure(expected):
        assert_array_equal(ax.lines[-1].get_ydata(), expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_lag", 0.5), ("min_overlap", 0), ("max_tracks", 1), ("alpha", 5), ("min_correlation", 2)],
)
def test_invalid_arguments_raise(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        compute_leader_network(sw.Trajectory(plant_delays([0, 1])), **{name: value})
