import numpy as np
import pytest
from scipy import linalg

import swarmlib as sw
from swarmlib.dace import RandomForce
from swarmlib.dace._noisy_tracks.kalman import KalmanFilter
from swarmlib.dace._noisy_tracks.noise import Noise
from swarmlib.dace._noisy_tracks.segments import iterate_segments


def test_filter_equals_cholesky_whitening_across_gaps():
    dt = 0.5
    tracking_std = 0.3
    force_std = 2
    persistence = 0.7
    positions = np.random.default_rng(0).normal(size=(30, 1, 2))
    positions[[11, 12, 20]] = np.nan
    [segment] = iterate_segments([sw.Trajectory(positions, dt=dt)], 3, cutoff=0, lag_count=0)
    noise = Noise(tracking_std, RandomForce(force_std, persistence, dt))
    kalman_filter = KalmanFilter(segment.samples, dt, noise)
    innovations = kalman_filter.whiten_series(segment.get_sample_accelerations()[:, None])

    frames = np.arange(2, 30)
    present_mask = segment.present_mask[2:, 0]
    # Subtracts the straight line through the first two positions from each later position.
    detrending_matrix = np.c_[frames - 1, -frames, np.eye(28)][present_mask]
    integration_matrix = dt**2 * (frames[:, None] - frames + 1).clip(0)[present_mask]
    force_covariance = force_std**2 * linalg.toeplitz(persistence ** np.arange(28))
    covariance = tracking_std**2 * detrending_matrix @ detrending_matrix.T
    covariance += integration_matrix @ force_covariance @ integration_matrix.T
    detrended_positions = detrending_matrix @ np.nan_to_num(positions[:, 0])
    expected = np.linalg.solve(np.linalg.cholesky(covariance), detrended_positions)
    np.testing.assert_allclose(innovations[..., 0], expected)
    expected_weights = 1 / np.linalg.cholesky(covariance).diagonal()
    np.testing.assert_allclose(kalman_filter.get_weights()[:, 0], dt**2 * expected_weights)


def filter_track(values, headings, present_mask, noise, dt):
    """Return the innovations and next forces of one run, from a Kalman filter in matrix form."""
    force_stds, persistences = noise.force.at(dt, values.shape[1])
    variance = (noise.tracking_std / dt**2) ** 2
    transition = np.array([[1.0, 1, 1], [0, 1, 1], [0, 0, 1]])
    position_covariance = variance * np.array([[1, 1], [1, 2]])
    covariances = [linalg.block_diag(position_covariance, std**2) for std in force_stds]
    errors = np.zeros((2, values.shape[1]))  # of the position and the velocity, on world axes
    forces = np.zeros(values.shape[1])
    innovations = []
    next_forces = []
    for value, (x, y, *_), is_present in zip(values, headings, present_mask):
        axes = np.eye(len(value))
        if noise.force.turns:
            axes = np.array([[x, y], [-y, x]]) / np.hypot(x, y)
        errors = errors @ axes.T
        errors[1] += axes @ value - forces
        errors[0] += errors[1]
        innovation = np.empty(len(value))
        for axis, persistence in enumerate(persistences):
            covariance = transition @ covariances[axis] @ transition.T
            gain = is_present * covariance[0] / (covariance[0, 0] + variance)
            innovation[axis] = errors[0, axis] / np.sqrt(covariance[0, 0] + variance)
            forces[axis] = persistence * (forces[axis] + gain[2] * errors[0, axis])
            errors[:, axis] -= gain[:2] * errors[0, axis]
            decay = np.diag([1, 1, persistence])
            covariances[axis] = decay @ (covariance - np.outer(gain, covariance[0])) @ decay
            covariances[axis][2, 2] += (1 - persistence**2) * force_stds[axis] ** 2
        errors = errors @ axes
        innovations.append(innovation)
        next_forces.append(forces.copy())
    return np.array(innovations)[present_mask], np.array(next_forces)


@pytest.mark.parametrize(
    ("dims", "force"),
    [(2, RandomForce((2, 1), (0.7, 0.2), 0.5)), (3, RandomForce(2, 0.7, 0.5))],
    ids=["anisotropic", "3D"],
)
def test_filter_of_one_series_and_of_many_equal_the_matrix_form(dims, force):
    rng = np.random.default_rng(0)
    positions = rng.normal(size=(40, 3, dims))
    positions[[11, 12, 20], 0] = np.nan
    positions[15:25, 1] = np.nan  # long enough to restart the filter
    [segment] = iterate_segments([sw.Trajectory(positions, dt=0.5)], 3, cutoff=0, lag_count=0)
    noise = Noise(0.3, force)
    series = rng.normal(size=(len(segment.samples.start_mask), 9, dims))

    run_lengths = []
    for rows, run in segment.samples.split_runs(batch_size=1):
        if not run.innovation_mask.any():
            continue
        run_lengths.append(len(run.cell_indices))
        values = series[rows, -1].copy()
        headings = segment.causal_envs.velocities[run.cell_indices]
        expected, expected_forces = filter_track(values, headings, run.innovation_mask, noise, 0.5)
        kalman_filter = KalmanFilter(run, 0.5, noise)
        np.testing.assert_allclose(kalman_filter.whiten_series(series[rows])[..., -1], expected)
        np.testing.assert_allclose(kalman_filter.whiten_series(values[:, None])[..., 0], expected)
        np.testing.assert_allclose(kalman_filter.predict_next_forces(values), expected_forces)
    assert run_lengths == [38, 13, 13, 38]
