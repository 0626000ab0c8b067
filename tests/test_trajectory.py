"""The `Trajectory` type and its file format."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import swarmlib as sw
from swarmlib.trajectory import as_trajectories, convert_units


def make_simulated_example():
    """Return the trajectory that is stored in tests/data/trajectory_v1.npz."""
    positions = np.arange(24.0).reshape(4, 3, 2)
    positions[1, 2] = np.nan
    units = {"time_unit": "s", "length_unit": "µm"}
    return sw.Trajectory(positions, -positions, 0.25, (30, np.inf), start_time=2, **units)


def make_tracked_example():
    """Return the trajectory that is stored in tests/data/trajectory_v2.npz."""
    return make_simulated_example().replace(velocities=None, y_axis="down", ids=[7, "7", "ünï"])[1:]


def assert_trajectories_equal(actual, expected):
    for name in ("positions", "velocities", "times", "dt", "box", "velocities_are_estimated"):
        assert_array_equal(getattr(actual, name), getattr(expected, name))
    assert (actual.units, actual.ids) == (expected.units, expected.ids)


@pytest.mark.parametrize("name", ["run.npz", "no suffix", "ünï.dat"])
@pytest.mark.parametrize(
    "traj", [make_simulated_example(), make_tracked_example(), sw.Trajectory(np.ones((0, 2, 3)))]
)
def test_save_and_load_round_trip(tmp_path, name, traj):
    traj.save(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert_trajectories_equal(sw.load(tmp_path / name), traj)


def test_format_version_1_loads():
    assert_trajectories_equal(
        sw.load(Path(__file__).parent / "data/trajectory_v1.npz"), make_simulated_example()
    )


def test_format_version_2_loads():
    traj = sw.load(Path(__file__).parent / "data/trajectory_v2.npz")
    assert_trajectories_equal(traj, make_tracked_example())
    assert traj.velocities_are_estimated and (traj.y_axis, traj.ids) == ("down", (7, "7", "ünï"))


def test_replace_keeps_measured_velocities_and_recomputes_estimated_ones():
    assert_array_equal(
        make_simulated_example().replace(dt=1).velocities, make_simulated_example().velocities
    )
    assert_array_equal(make_tracked_example().replace(dt=1).velocities[:, 0], np.full((3, 2), 6))
    assert (
        not make_tracked_example().replace(velocities=np.zeros((3, 3, 2))).velocities_are_estimated
    )


def test_newer_format_version_raises_value_error(tmp_path):
    np.savez(
        tmp_path / "a.npz", header=json.dumps({"format": "swarmlib.Trajectory", "version": 99})
    )
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        sw.load(tmp_path / "a.npz")


def test_failed_save_preserves_the_existing_file(tmp_path, monkeypatch):
    def raise_disk_full(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    make_simulated_example().save(tmp_path / "run.npz")
    monkeypatch.setattr(np, "savez", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        make_simulated_example()[:1].save(tmp_path / "run.npz")
    assert len(list(tmp_path.iterdir())) == 1
    assert_trajectories_equal(sw.load(tmp_path / "run.npz"), make_simulated_example())


def test_corrupt_file_raises_or_loads_the_original_data(tmp_path):
    path = tmp_path / "run.npz"
    make_simulated_example().save(path)
    content = path.read_bytes()
    for index in range(len(content)):
        truncated_content = content[:index]
        flipped_content = content[:index] + bytes([content[index] ^ 0x55]) + content[index + 1 :]
        for corrupt_content in (truncated_content, flipped_content):
            path.write_bytes(corrupt_content)
            try:
                loaded = sw.load(path)
            except ValueError as error:
                assert "Cannot open" in str(error)
            else:
                assert_trajectories_equal(loaded, make_simulated_example())


def test_velocities_use_the_minimum_image_and_do_not_span_gaps():
    x = np.array([9, 0, 2, np.nan, 5, np.nan, 7, 8])
    traj = sw.Trajectory(np.c_[x, 0 * x][:, None], dt=0.5, box=10)
    assert_allclose(traj.velocities[:, 0, 0], [2, 3, 4, np.nan, np.nan, np.nan, 2, 2])


def test_slice_preserves_times_and_velocities():
    traj = sw.Trajectory(np.random.default_rng(0).random((10, 3, 2)), dt=0.1)
    assert_allclose(traj[2::3].times, traj.times[2::3])
    assert_array_equal(traj[2::3].velocities, traj.velocities[2::3])


def test_positions_are_read_only_and_the_input_stays_writable():
    positions = np.zeros((2, 2, 2))
    assert not sw.Trajectory(positions).positions.flags.writeable
    assert positions.flags.writeable


def test_repr_uses_the_singular_for_a_count_of_one():
    traj = sw.Trajectory(np.zeros((1, 1, 2)), interpolated=[[True]])
    assert repr(traj) == "<Trajectory: 1 agent in 2D, 1 frame, dt = 1, 1 position interpolated>"
    assert (
        repr(sw.Trajectory(np.zeros((2, 3, 2)))) == "<Trajectory: 3 agents in 2D, 2 frames, dt = 1>"
    )


def test_masked_positions_are_absent():
    positions = np.ma.masked_equal([[(1, 2), (0, 0)]], 0)
    assert sw.Trajectory(positions).present.tolist() == [[True, False]]


def test_invalid_ids_or_y_axis_raises_value_error():
    with pytest.raises(ValueError, match="one unique value for each of the 3 agents"):
        make_simulated_example().replace(ids=[1, 1, 2])
    with pytest.raises(ValueError, match="'up', 'down'"):
        make_simulated_example().replace(y_axis="north")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((5, 2)),), r"positions\[None\]"),
        ((np.zeros((5, 2, 40)),), r"moveaxis\(positions, 1, -1\)"),
        ((np.zeros((5, 4, 2)), np.zeros((4, 4, 2))), "one velocity per position"),
        ((np.zeros((5, 4, 2)), None, -1), "greater than 0"),
        (([[(0, 0)], [(0, 0), (1, 1)]],), "rectangular"),
    ],
)
def test_invalid_argument_raises_value_error(arguments, message):
    with pytest.raises(ValueError, match=message):
        sw.Trajectory(*arguments)


def make_cleaned_example():
    """Return the trajectory that is stored in tests/data/trajectory_v3.npz."""
    positions = np.arange(24.0).reshape(6, 2, 2)
    positions[2, 1] = np.nan
    filled_traj = sw.tracks.fill_gaps(sw.Trajectory(positions, dt=0.5))
    return sw.tracks.differentiate(sw.tracks.smooth(filled_traj, 3, 1), 5, 2)


def test_format_version_3_loads():
    traj = sw.load(Path(__file__).parent / "data/trajectory_v3.npz")
    assert np.allclose(traj.positions, make_cleaned_example().positions)
    assert np.allclose(traj.velocities, 8)
    assert np.argwhere(traj.interpolated).tolist() == [[2, 1]]
    assert (traj.smoothing_window, traj.velocity_fit) == (3, (5, 2))


@pytest.mark.parametrize("is_read_only_view", [False, True])
def test_editing_the_input_leaves_a_trajectory_unchanged(is_read_only_view):
    array = np.zeros((3, 2, 2))
    view = array.view()
    view.flags.writeable = not is_read_only_view
    traj = sw.Trajectory(view, view)
    array += 1
    assert not traj.positions.any() and not traj.velocities.any()


def test_a_slice_shares_memory_with_its_trajectory():
    traj = sw.Trajectory(np.zeros((5, 2, 2)))
    assert np.shares_memory(traj[1:].positions, traj.positions)


def test_masks_in_nested_lists_mark_absent_agents():
    masked = np.ma.masked_greater(np.arange(12.0).reshape(3, 2, 2), 8)
    expected = [[True, True], [True, True], [False, False]]
    for positions in (list(masked), tuple(masked), [list(frame) for frame in masked]):
        assert sw.Trajectory(positions).present.tolist() == expected


def test_as_trajectories_converts_to_the_first_units_or_raises():
    traj_cm = make_simulated_example().replace(length_unit="cm", time_unit="s", start_time=120)
    traj_mm = convert_units(traj_cm, "mm", "min")
    assert (traj_mm.dt, traj_mm.start_time) == pytest.approx((traj_cm.dt / 60, 2))
    assert np.allclose(traj_mm.velocities, 600 * traj_cm.velocities, equal_nan=True)
    converted = as_trajectories([traj_cm, traj_mm])[1]
    assert converted.units == traj_cm.units
    assert np.allclose(converted.positions, traj_cm.positions, equal_nan=True)
    assert np.allclose(converted.box, traj_cm.box)
    for change in ({"length_unit": "px"}, {"time_unit": "frame"}):
        with pytest.raises(ValueError, match="cannot be converted"):
            as_trajectories([traj_cm, traj_cm.replace(**change)])


@pytest.mark.parametrize("box", [None, 1.0])
@pytest.mark.parametrize(
    "frames", [slice(3), slice(4, 9), slice(7, None), slice(5, 6), slice(6, 2), slice(1, None, 3)]
)
def test_first_slice_has_velocities_of_whole_trajectory(frames, box):
    rng = np.random.default_rng(0)
    positions = np.where(rng.random((12, 9, 1)) < 0.3, np.nan, rng.random((12, 9, 2)))
    expected = sw.Trajectory(positions, box=box).velocities[frames]
    np.testing.assert_array_equal(sw.Trajectory(positions, box=box)[frames].velocities, expected)
