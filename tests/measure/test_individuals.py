"""Measurements of individual motion, against exact cases and slow reference implementations."""

import itertools

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import swarmlib as sw
from swarmlib import measure
from swarmlib.measure._individuals import lag_sums

SQUARE = sw.dace.Polygon([(-90, -90), (90, -90), (90, 90), (-90, 90)])
MEASURES = {
    "msd": measure.compute_msd,
    "autocorrelation": measure.compute_velocity_autocorrelation,
    "speed": measure.compute_speed_distribution,
    "turning": measure.compute_turning_distribution,
    "wall": lambda traj: measure.compute_wall_distance_distribution(traj, arena=SQUARE),
    "bursts": measure.find_bursts,
}


def simulate_walk(frame_count, agent_count, dims=2, absent_fraction=0.0):
    rng = np.random.default_rng(0)
    positions = rng.normal(size=(frame_count, agent_count, dims)).cumsum(axis=0)
    positions[rng.random((frame_count, agent_count)) < absent_fraction] = np.nan
    return positions


def to_sparse(traj):
    table = traj.sightings
    return sw.Trajectory.from_sightings(
        table.frame_indices,
        table.agent_indices,
        table.positions,
        dt=traj.dt,
        box=traj.box,
        n_frames=traj.n_frames,
        ids=traj.ids,
        storage="sparse",
        **traj.units,
    )


def build_line(step_lengths, **arguments):
    x = np.cumulative_sum(np.asarray(step_lengths, float), axis=0, include_initial=True)
    return sw.Trajectory(x.reshape(len(x), -1, 1) * [1, 0], **arguments)


def compute_reference_means(grid, max_lag, combine):
    means = np.full(max_lag + 1, np.nan)
    pair_counts = np.zeros(max_lag + 1, int)
    for lag in range(min(max_lag + 1, len(grid))):
        terms = combine(grid[: len(grid) - lag], grid[lag:]).sum(axis=-1)
        pair_counts[lag] = np.isfinite(terms).sum()
        if pair_counts[lag]:
            means[lag] = np.nanmean(terms)
    return means, pair_counts


@pytest.mark.parametrize("max_lag", [50, 299])
@pytest.mark.parametrize("box", [None, 3.0, (3.0, np.inf, 5.0)])
def test_ballistic_msd_is_exact(max_lag, box):
    velocities = np.array([[0.6, 0, 0.8], [0, -1, 0], [-0.8, 0.6, 0]])
    positions = 1000 + 0.25 * np.arange(300)[:, None, None] * velocities
    positions[10:13, 1] = np.nan
    if box is not None:
        positions = np.where(np.isfinite(box), positions % box, positions)
    msd = measure.compute_msd(sw.Trajectory(positions, dt=0.25, box=box), max_lag=max_lag)
    assert msd.dims == ("lag",)
    assert_allclose(msd, (0.25 * np.arange(max_lag + 1)) ** 2, rtol=1e-9)


@pytest.mark.parametrize("dims", [2, 3])
def test_diffusive_msd_is_exact_over_all_lattice_walks(dims):
    directions = np.vstack([np.eye(dims), -np.eye(dims)])
    steps = np.array(list(itertools.product(directions, repeat=4))).swapaxes(0, 1)
    traj = sw.Trajectory(np.cumulative_sum(steps, axis=0, include_initial=True))
    assert_array_equal(measure.compute_msd(traj, max_lag=4), np.arange(5))


@pytest.mark.parametrize("max_lag", [0, 3, 40, 320])
@pytest.mark.parametrize(("dims", "absent_fraction"), [(2, 0), (3, 0), (2, 0.3), (3, 0.8)])
def test_lag_means_match_reference(max_lag, dims, absent_fraction, monkeypatch):
    monkeypatch.setattr(lag_sums, "BATCH_CELL_COUNT", 900)
    positions = simulate_walk(300, 7, dims, absent_fraction)
    positions[5:, 5] = np.nan
    positions[:, 6, -1] = np.nan
    dense = sw.Trajectory(positions)
    msd, msd_counts = compute_reference_means(positions, max_lag, lambda a, b: (b - a) ** 2)
    products, product_counts = compute_reference_means(dense.velocities, max_lag, np.multiply)
    for traj in dense, to_sparse(dense):
        result = measure.compute_msd(traj, max_lag)
        assert_allclose(result, msd, rtol=1e-9)
        assert_array_equal(result.pair_count, msd_counts)
        result = measure.compute_velocity_autocorrelation(traj, max_lag, normalise=False)
        assert_allclose(result, products, atol=1e-10)
        assert_array_equal(result.pair_count, product_counts)


def test_msd_matches_freud():
    freud = pytest.importorskip("freud")
    positions = simulate_walk(300, 5, 3)
    expected = freud.msd.MSD(mode="window").compute(positions).msd
    actual = measure.compute_msd(sw.Trajectory(positions), max_lag=299)
    assert_allclose(actual[1:], expected[1:], rtol=1e-3)  # freud computes in float32


def test_msd_matches_stored_values_from_freud():
    msd = measure.compute_msd(sw.Trajectory(simulate_walk(300, 5, 3)), max_lag=299)
    assert_allclose(msd[[1, 10, 50, 200]], [2.99646, 29.56205, 160.36926, 844.58995], rtol=1e-4)


def test_curve_is_identical_to_one_that_xarray_validated():
    msd = measure.compute_msd(build_line([1, 1], dt=0.5), max_lag=2)
    coords = {"lag": ("lag", [0, 0.5, 1], {"long_name": "lag"}), "pair_count": ("lag", [3, 2, 1])}
    expected = xr.DataArray([0.0, 1, 4], coords, "lag", "msd", msd.attrs)
    xr.testing.assert_identical(msd, expected)
    assert msd.sel(lag=1) == 4


def test_default_max_lag_follows_the_track_of_the_median_sighting():
    positions = simulate_walk(200, 30)
    positions[2:, 1:] = np.nan
    assert measure.compute_msd(sw.Trajectory(positions)).attrs["max_lag"] == 50


def test_heading_autocorrelation_of_circular_motion_is_a_cosine():
    angles = 0.05 * np.arange(100)[:, None]
    velocities = np.stack([np.cos(angles), np.sin(angles)], axis=-1) * (1 + angles[..., None])
    traj = sw.Trajectory(velocities.cumsum(axis=0), velocities, dt=0.5)
    result = measure.compute_velocity_autocorrelation(traj, 40, headings=True)
    assert_allclose(result, np.cos(0.1 * result.lag), atol=1e-12)
    assert result.correlation_time == pytest.approx(np.arccos(1 / np.e) / 0.1, rel=1e-3)


def test_default_autocorrelation_ends_after_ten_correlation_times():
    angles = np.random.default_rng(0).normal(0, 0.5, (1000, 40)).cumsum(axis=0)
    velocities = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    result = measure.compute_velocity_autocorrelation(sw.Trajectory(velocities, velocities))
    assert result.correlation_time == pytest.approx(2 / 0.5**2, rel=0.06)
    assert result.lag[-1] == result.max_lag == round(10 * result.correlation_time)


def test_constant_speed_is_at_the_centre_of_one_bin():
    result = measure.compute_speed_distribution(build_line(np.full(50, 0.3), dt=0.1))
    assert result.sample_count[-1] == result.total_count == 51
    assert result.speed[-1] == pytest.approx(3)


def test_density_integrates_to_the_fraction_within_the_bins():
    result = measure.compute_speed_distribution(build_line([[1, 2, 3, 9]] * 3), bins=[0, 2, 6])
    assert_allclose(result * (result.upper_edge - result.lower_edge), [0.25, 0.5])


@pytest.mark.parametrize("lag", [1, 3])
def test_turning_angle_on_a_circle_in_a_periodic_box(lag):
    angles = -0.2 * np.arange(40)[:, None]
    positions = np.stack([np.cos(angles), np.sin(angles)], axis=-1) % 5
    positions[20] = np.nan
    result = measure.compute_turning_distribution(sw.Trajectory(positions, box=5), lag=lag)
    assert result.attrs["mean"] == pytest.approx(-0.2 * lag)
    assert result.sample_count.max() == result.total_count == 40 - 2 * lag - 3


@pytest.mark.parametrize(("dims", "signed"), [(2, None), (2, False), (3, None)])
def test_random_walk_has_the_uniform_turning_density(dims, signed):
    traj = sw.Trajectory(simulate_walk(800, 100, dims))
    result = measure.compute_turning_distribution(traj, bins=6, signed=signed)
    assert_allclose(result, result.uniform, rtol=0.05)


def test_turning_omits_slow_steps_and_divides_reversals():
    traj = build_line([2, -2, 2, 0, 2, 1, 1])
    result = measure.compute_turning_distribution(traj, bins=3, min_speed=1)
    assert_array_equal(result.sample_count, [1, 0, 1])


@pytest.mark.parametrize(
    "arena",
    [
        sw.dace.Circle((1, 2), 3),
        sw.dace.Annulus((1, 2), 1, 3),
        sw.dace.Polygon([(0, 0), (4, 0), (4, 2), (2, 2), (2, 5), (0, 5)]),
    ],
)
def test_uniform_points_have_the_uniform_wall_distance_density(arena):
    points = arena.draw_uniform_points(80_000, np.random.default_rng(0))
    traj = sw.Trajectory(points.reshape(-1, 10, 2))
    result = measure.compute_wall_distance_distribution(traj, bins=4, arena=arena)
    assert_allclose(result, result.uniform, rtol=0.05)
    assert result.attrs["mean"] == pytest.approx(result.uniform_mean, rel=0.01)


def test_wall_is_estimated_from_the_cross_section_in_3d():
    points = sw.dace.Circle((0, 0), 3).draw_uniform_points(2000, np.random.default_rng(0))
    traj = sw.Trajectory(np.c_[points, np.arange(2000)][:, None])
    result = measure.compute_wall_distance_distribution(traj)
    assert result.arena_source == "estimated"
    assert result.attrs["mean"] == pytest.approx(1, rel=0.05)


def test_scripted_bouts_are_censored_at_track_ends_and_gaps():
    positions = build_line([0, 0, 3, 5, 0, 0, 0, 4, 4, 4, 4, 4, 0]).positions.copy()
    positions[10] = np.nan
    bouts = measure.find_bursts(sw.Trajectory(positions % 11, dt=0.5, box=11, ids=["ewe"]))
    assert bouts.to_dataframe().drop(columns="survival").to_dict("list") == {
        "individual": ["ewe"] * 6,
        "state": ["rest", "burst", "rest", "burst", "burst", "rest"],
        "start_time": [0, 1, 2, 3.5, 5.5, 6],
        "duration": [1, 1, 1.5, 1, 0.5, 0.5],
        "path_length": [0, 8, 0, 8, 4, 0],
        "peak_speed": [0, 10, 0, 8, 8, 0],
        "start_censored": [True, False, False, False, True, False],
        "end_censored": [False, False, False, True, False, True],
        "censored": [True, False, False, True, True, True],
    }


def test_bout_survival_is_unbiased_on_short_tracks():
    switch_mask = np.random.default_rng(0).random((12, 8000)) < 0.15
    bouts = measure.find_bursts(build_line(switch_mask.cumsum(axis=0) % 2)).to_dataframe()
    sample = bouts.query("state == 'burst' and not start_censored and duration < 9")
    assert_allclose(sample.survival, 0.85**sample.duration, atol=0.025)
    complete = bouts.query("state == 'burst' and not censored")
    incomplete = bouts.query("state == 'burst' and end_censored and not start_censored")
    data = stats.CensoredData(complete.duration, right=incomplete.duration - 1)
    assert_allclose(sample.survival, stats.ecdf(data).sf.evaluate(sample.duration))


def test_hysteresis_joins_bouts_that_noise_divides():
    traj = build_line([0, 1.1, 0, 2, 0.9, 2, 0])
    assert measure.find_bursts(traj, 1).sizes["bout"] == 7
    assert_array_equal(measure.find_bursts(traj, 1, hysteresis=0.2).duration, [3, 3, 1])


def test_agents_of_constant_speed_never_rest():
    assert measure.find_bursts(build_line(np.full((50, 3), 0.1))).burst_fraction == 1


def test_results_do_not_depend_on_units_with_whole_pixels():
    positions = simulate_walk(200, 8, absent_fraction=0.1).round()
    original = sw.Trajectory(positions)
    scaled = sw.Trajectory(0.037 * positions, dt=0.12)
    for function in (
        measure.compute_speed_distribution,
        measure.compute_turning_distribution,
        measure.compute_wall_distance_distribution,
    ):
        assert_array_equal(function(original).sample_count, function(scaled).sample_count)
    assert_allclose(
        measure.find_bursts(scaled).duration, 0.12 * measure.find_bursts(original).duration
    )


@pytest.mark.parametrize("name", MEASURES)
def test_result_is_independent_of_storage_and_can_be_saved_and_drawn(name, tmp_path):
    traj = sw.Trajectory(simulate_walk(60, 5, 3, 0.2), time_unit="s", length_unit="cm")
    result = MEASURES[name](traj)
    xr.testing.assert_allclose(result, MEASURES[name](to_sparse(traj)))
    result.to_netcdf(tmp_path / "result.nc")
    load = xr.load_dataset if name == "bursts" else xr.load_dataarray
    loaded = load(tmp_path / "result.nc")
    xr.testing.assert_equal(loaded, result)
    ax = sw.plot.measure(loaded, Figure().subplots(), label="control")
    assert ax.get_xlabel().endswith(("(s)", "(cm)", "(rad)", "(cm s^-1)"))
    assert any("control" in text.get_text() for text in ax.get_legend().get_texts())


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("frame_count", [0, 4])
def test_no_sightings_give_nan_or_an_empty_table(name, frame_count):
    dense = sw.Trajectory(np.full((4, 2, 2), np.nan))[:frame_count]
    for traj in dense, to_sparse(dense):
        result = MEASURES[name](traj)
        assert result.sizes["bout"] == 0 if name == "bursts" else result.isnull().all()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (measure.compute_msd, {"max_lag": 0.5}, "number of frames"),
        (measure.compute_speed_distribution, {"bins": [2, 1]}, "increasing edges"),
        (measure.compute_turning_distribution, {"signed": True}, "no sign in 3D"),
        (measure.compute_wall_distance_distribution, {}, "has no wall"),
        (
            measure.compute_wall_distance_distribution,
            {"arena": sw.dace.Circle((50, 50), 1)},
            "outside the arena",
        ),
        (measure.find_bursts, {"hysteresis": 1}, "less than 1"),
    ],
)
def test_invalid_arguments_are_named(function, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        function(sw.Trajectory(simulate_walk(5, 2, 3), box=100), **arguments)
