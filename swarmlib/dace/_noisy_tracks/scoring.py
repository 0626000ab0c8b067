"""Score a rule by its forecasts of tracked positions."""

import numpy as np

from ..._spatial.environments import Environments
from ..._spatial.periodic import compute_backward_velocities
from ..._utils.arrays import compute_norms, is_present
from ..._utils.validation import FloatArray
from ...models._random_forces import RandomForce
from ...models._rule import Rule
from ...trajectory import Trajectory
from .._track_grids import iterate_packed_windows
from .kalman import KalmanFilter
from .noise import Noise
from .preparation import (
    Tracks,
    estimate_motion_prior,
    predict_accelerations,
    prepare_tracks,
    resolve_width,
)
from .segments import Segment, iterate_segments

#: A forecast has diverged when a speed is this many times the highest in the tracks.
MAX_SPEED_RATIO = 20


def score_tracks(rule: Rule, trajs: Tracks, *, width: int | None = None) -> float:
    """Evaluate a rule by the R² of its forecasts of the accelerations in held-out tracks.

    The rule is integrated from states that use no later frame, with no new random force. Its mean
    acceleration over the next ``width + 2`` frames is compared with the measured one, so inputs
    and target share no frame.

    Parameters
    ----------
    rule : Model or Rule
        A fitted model, or a known rule such as :class:`~swarmlib.models.ManyBody`.
    trajs : Trajectory, or a list of them
        Unsmoothed tracks, which are converted to the units of a fitted model. Only measured
        positions are targets.
    width : int, optional
        The odd number of frames in the smoothing window, at least 3. The default depends on the
        tracks alone, so the scores of two rules can be compared.

    Returns
    -------
    float
        R² = 1 − Σ ‖forecast − measured‖² / Σ ‖measured‖². Noise keeps even the true rule below 1.
        Constant velocity scores 0, and a worse forecast is negative.

    Raises
    ------
    FloatingPointError
        If a forecast diverges.

    Examples
    --------
    On tracks without noise, the true rule scores almost 1, and a wrong one below 0:

    >>> rule = sw.models.ManyBody()
    >>> run = rule.simulate(15, duration=3, seed=0)
    >>> round(sw.dace.score_tracks(rule, run), 1)
    1.0
    >>> drag = sw.models.CustomRule(lambda env: -env.v)
    >>> sw.dace.score_tracks(drag, run) < 0
    True
    """
    if not isinstance(rule, Rule):
        raise TypeError(
            f"rule must be a fitted Model or a Rule, not {type(rule).__name__}. Call "
            "score_tracks(rule, trajs), with the rule first."
        )
    recordings = prepare_tracks(trajs, rule)
    prior = estimate_motion_prior(recordings)
    width = resolve_width(width, prior)
    stride = width // 2 + 1  # the frames between the three positions of a second difference
    step_count = 2 * stride + 1
    max_speed = MAX_SPEED_RATIO * max(map(_compute_max_speed, recordings))
    residual_sum_of_squares = 0.0
    total_sum_of_squares = 0.0
    for segment in iterate_segments(recordings, width, rule.cutoff, rule.lags, prior=prior):
        next_positions = segment.positions[2:]  # row k is the frame after state k
        start_frames = np.arange(0, len(next_positions) - 2 * stride, stride)
        targets = (
            next_positions[start_frames]
            - 2 * next_positions[start_frames + stride]
            + next_positions[start_frames + 2 * stride]
        )
        valid_mask = is_present(targets) & _find_valid_starts(segment, start_frames, step_count)
        if not valid_mask.any():
            continue
        forecast = _forecast_positions(
            rule, segment, start_frames, step_count, prior.tracking_std, max_speed
        )
        errors = forecast[0] - 2 * forecast[stride] + forecast[2 * stride] - targets
        residual_sum_of_squares += np.sum(errors[valid_mask] ** 2)
        total_sum_of_squares += np.sum(targets[valid_mask] ** 2)
    if not total_sum_of_squares:
        raise ValueError(
            f"To score a rule at width={width}, a track in trajs must last more than "
            f"{3 * stride} frames."
        )
    return float(1 - residual_sum_of_squares / total_sum_of_squares)


def _compute_max_speed(recording: Trajectory) -> float:
    max_speed = 0.0
    frames = np.arange(recording.n_frames)
    for window in iterate_packed_windows(recording, frames, max_gap=0, margin=1):
        positions = window.trajectory.positions
        speeds = compute_norms(compute_backward_velocities(positions, recording.dt, recording.box))
        max_speed = np.max(speeds, initial=max_speed, where=~np.isnan(speeds))
    return max_speed


def _find_valid_starts(segment: Segment, start_frames: np.ndarray, step_count: int) -> np.ndarray:
    """Return the mask (starts, agents) of measured states with `step_count` valid samples."""
    valid_mask = segment.present_mask[start_frames] & segment.present_mask[start_frames + 1]
    for offset in range(step_count):
        valid_mask &= segment.valid_mask[start_frames + offset]
    return valid_mask


def _predict_forces(rule: Rule, segment: Segment, noise: Noise) -> FloatArray:
    """Return the random force (frames, agents, dims) that the earlier residuals predict."""
    shape = segment.accelerations.shape
    samples = segment.samples
    residuals = segment.accelerations - predict_accelerations(rule, segment.causal_envs, shape)
    kalman_filter = KalmanFilter(samples, segment.dt, noise)
    forces = np.zeros((shape[0] + 1, *shape[1:]))
    next_forces = kalman_filter.predict_next_forces(samples.gather_values(residuals))
    forces[1:].reshape(-1, rule.dims)[samples.cell_indices] = next_forces
    return forces[:-1]


def _forecast_positions(
    rule: Rule,
    segment: Segment,
    start_frames: np.ndarray,
    step_count: int,
    tracking_std: float,
    max_speed: float,
) -> list[FloatArray]:
    """Return the positions after each step, from the causal states of all `start_frames`."""
    table = segment.causal_envs.table
    dt = segment.dt
    shape = segment.accelerations.shape
    positions = table.positions.reshape(shape)[start_frames]
    # (starts, agents, lags + 1, dims), with the current velocity first.
    velocity_history = table.velocities.reshape(*shape[:2], *table.velocities.shape[1:])[
        start_frames
    ]
    forces = np.zeros_like(positions)
    drive = rule.drive if isinstance(rule.drive, RandomForce) else RandomForce(0)
    _, persistences = drive.at(dt, rule.dims)
    if np.all(drive.size):  # the force is autocorrelated, so earlier residuals predict it
        forces = _predict_forces(rule, segment, Noise(tracking_std, drive))[start_frames]

    forecast = []
    for step_index in range(step_count):
        envs = Environments.of_frames(
            positions, velocity_history, table.periods[0], rule.cutoff, dt
        )
        velocities = velocity_history[:, :, 0]
        accelerations = predict_accelerations(rule, envs, positions.shape)
        next_velocities = velocities + dt * (accelerations + drive.in_space(forces, velocities))
        speed = compute_norms(next_velocities).max()
        if not speed <= max_speed:  # also true for NaN
            raise FloatingPointError(
                f"A forecast diverged in step {step_index + 1}: a speed reached {speed:.3g}, over "
                f"{MAX_SPEED_RATIO} times the highest in trajs. For a fitted model, lower maxdeg "
                "or use inputmap='tanh'."
            )
        forces = forces * persistences
        velocity_history = np.concatenate(
            [next_velocities[:, :, None], velocity_history[:, :, :-1]], axis=2
        )
        positions = positions + dt * next_velocities
        forecast.append(positions)
    return forecast
