"""Interpolate the gaps in tracks (frames, agents, dims), and find the samples that gaps affect."""

import numpy as np
from scipy import linalg, ndimage

from ..._spatial.neighbour_list import build_neighbour_lists, compute_offset
from ..._spatial.periodic import pad_periods
from ..._utils.arrays import find_last_present, is_present
from ..._utils.jit import kernel
from ..._utils.validation import FloatArray
from ..._utils.vectors import Vector, dot
from .._regression.samples import MAX_SHORT_GAP
from .noise import Noise

MAX_LONG_GAP = 64

#: A long gap is bridged if the expected position error is below this fraction of the cutoff.
BRIDGING_TOLERANCE = 0.05

#: At the middle of an interval of length T, a cubic spline under unit white acceleration has the
#: error variance T³ / 192, and a quintic under unit white jerk has T⁵ / 20480.
CUBIC_VARIANCE_DIVISOR = 192
QUINTIC_VARIANCE_DIVISOR = 20480

#: Keeps the smoother's matrix positive definite when the tracking noise is 0.
MIN_VARIANCE_RATIO = 1e-8

#: The channels of `compute_gap_weights`.
CHANNEL_COUNT = 3
BRIDGED, OMITTED, TRANSITION = range(CHANNEL_COUNT)


def compute_max_gap(prior: Noise, dt: float, cutoff: float) -> int:
    """Return the longest gap to bridge, in frames, for motion with the statistics of `prior`."""
    force_stds, persistences = prior.force.at(dt, 2)
    persistence = persistences[0]
    intervals = np.arange(1.0, MAX_LONG_GAP + 1) + 1
    # These are the limits for gaps longer and shorter than the correlation time of the force.
    cubic_variances = (1 + persistence) / (1 - persistence) * intervals**3 / CUBIC_VARIANCE_DIVISOR
    quintic_variances = (1 - persistence**2) * intervals**5 / QUINTIC_VARIANCE_DIVISOR
    errors = force_stds[0] * dt**2 * np.sqrt(np.minimum(cubic_variances, quintic_variances))
    return max(int(np.sum(errors < BRIDGING_TOLERANCE * cutoff)), MAX_SHORT_GAP)


def count_frames_to_observations(present_mask: np.ndarray) -> tuple[FloatArray, FloatArray]:
    """Return the frames since each agent's last observation and until its next, or inf."""
    frame_indices = np.arange(len(present_mask), dtype=float)[:, None]
    previous_frames = np.maximum.accumulate(np.where(present_mask, frame_indices, -np.inf))
    next_frames = np.minimum.accumulate(np.where(present_mask, frame_indices, np.inf)[::-1])[::-1]
    return frame_indices - previous_frames, next_frames - frame_indices


def compute_gap_lengths(present_mask: np.ndarray) -> FloatArray:
    """Return the length of the gap at each entry: 0 if present, inf beyond the ends of a track."""
    frames_since, frames_until = count_frames_to_observations(present_mask)
    return (frames_since + frames_until - 1).clip(0)


def interpolate_gaps(
    positions: FloatArray, gap_mask: np.ndarray, prior: Noise | None, dt: float
) -> FloatArray:
    """Return `positions`, with the posterior mean under `prior` at the interior gaps in `gap_mask`.

    This Whittaker smoother ranges from a smoothing spline for noisy tracks to an interpolating
    quintic for exact and smooth ones. With no `prior`, it is a cubic smoothing spline.
    """
    agent_indices = np.flatnonzero(gap_mask.any(axis=0))
    if not len(agent_indices):
        return positions
    variance_ratio = 1.0
    persistence = 0.0
    if prior:
        force_stds, persistences = prior.force.at(dt, 2)
        persistence = persistences[0]
        std_ratio = prior.tracking_std / (force_stds[0] * dt**2)
        variance_ratio = max(std_ratio**2, MIN_VARIANCE_RATIO)

    tracks = positions[:, agent_indices].swapaxes(0, 1)
    unknown_mask = gap_mask[:, agent_indices].T
    bands = _build_precision_bands(is_present(tracks), unknown_mask, variance_ratio, persistence)
    right_hand_side = np.nan_to_num(tracks).reshape(-1, positions.shape[2])
    posterior_mean = linalg.solveh_banded(bands, right_hand_side, lower=True).reshape(tracks.shape)
    filled_tracks = np.where(unknown_mask[..., None], posterior_mean, tracks)
    filled_positions = positions.copy()
    filled_positions[:, agent_indices] = filled_tracks.swapaxes(0, 1)
    return filled_positions


def _build_precision_bands(
    present_mask: np.ndarray, unknown_mask: np.ndarray, variance_ratio: float, persistence: float
) -> FloatArray:
    """Return the lower bands of the posterior precision matrix of all tracks, concatenated.

    The masks are (agents, frames). `variance_ratio` is that of the tracking noise to the force.
    """
    # The penalty is the squared innovation of an AR(1) acceleration, by order of difference.
    penalties = {2: (1 - persistence) ** 2, 3: persistence}
    band_count = max(penalties) + 1
    tracked_mask = present_mask | unknown_mask
    bands = np.zeros((band_count, *tracked_mask.shape))
    bands[0] = ~unknown_mask
    for order, penalty in penalties.items():
        row_count = max(tracked_mask.shape[1] - order, 0)
        row_mask = np.all([tracked_mask[:, k : k + row_count] for k in range(order + 1)], axis=0)
        row_weights = row_mask * (variance_ratio * penalty / (1 - persistence**2))
        stencil = np.diff(np.eye(order + 1), order)[:, 0]
        for i, j in zip(*np.triu_indices(order + 1)):
            bands[j - i, :, i : i + row_count] += stencil[i] * stencil[j] * row_weights
    return bands.reshape(band_count, -1)


def bridge_long_gaps(
    positions: FloatArray, gap_mask: np.ndarray, prior: Noise | None, dt: float, max_step: float
) -> FloatArray:
    """Interpolate `gap_mask`, except for gaps in which a step would exceed `max_step`.

    So long a step indicates an identity switch.
    """
    if not gap_mask.any():
        return positions
    filled_positions = interpolate_gaps(positions, gap_mask, prior, dt)
    step_lengths = np.linalg.norm(np.diff(filled_positions, axis=0, prepend=np.nan), axis=2)
    time_connectivity = [[0, 1, 0]] * 3
    gap_labels, _ = ndimage.label(gap_mask, time_connectivity)
    rejected_labels = gap_labels[gap_mask & (step_lengths > max_step)]
    filled_positions[np.isin(gap_labels, rejected_labels)] = np.nan
    return filled_positions


def impute_nearest_observation(positions: FloatArray, max_frames: int) -> FloatArray:
    """Return each agent's position at its nearest observation within `max_frames`, or NaN."""
    present_mask = is_present(positions)
    frames_since, frames_until = count_frames_to_observations(present_mask)
    previous_frames = find_last_present(present_mask)
    next_frames = len(positions) - 1 - find_last_present(present_mask[::-1])[::-1]
    nearest_frames = np.where(frames_since <= frames_until, previous_frames, next_frames)
    imputed_positions = np.take_along_axis(positions, nearest_frames[..., None], axis=0)
    imputed_positions[np.minimum(frames_since, frames_until) > max_frames] = np.nan
    return imputed_positions


def compute_gap_weights(
    positions: FloatArray,
    located_mask: np.ndarray,
    gap_lengths: FloatArray,
    periods: FloatArray,
    cutoff: float,
) -> FloatArray:
    """Return (frames, agents, 3): the variance that gaps add to samples, up to a channel's factor.

    BRIDGED counts interpolated agents, including the sample's own. OMITTED counts the agents that
    are probably neighbours but are not in `located_mask`, for which `positions` has an estimate.
    TRANSITION counts the agents that enter or leave `located_mask`.
    """
    source_weights = np.zeros((*located_mask.shape, CHANNEL_COUNT))
    squared_lengths = (np.where(located_mask, gap_lengths, 0) / MAX_SHORT_GAP) ** 2
    # A position enters two velocities, and the Kalman filter compares the second with the next.
    source_weights[..., BRIDGED] = ndimage.maximum_filter1d(squared_lengths, 3, axis=0, origin=1)
    source_weights[..., OMITTED] = ~located_mask
    source_weights[1:, :, TRANSITION] = located_mask[1:] != located_mask[:-1]
    present_mask = is_present(positions)
    source_weights[~present_mask] = 0
    weights = source_weights * (np.arange(CHANNEL_COUNT) == BRIDGED)
    if not (cutoff and source_weights.any()):
        return weights

    # With short tracks most columns are empty, so each frame is compacted for the search.
    agent_indices = np.argsort(~present_mask, axis=1, stable=True)
    agent_indices = agent_indices[:, : present_mask.sum(axis=1).max()]
    grid_rows = (agent_indices + present_mask.shape[1] * np.arange(len(positions))[:, None]).ravel()
    points = positions.reshape(-1, positions.shape[2]).take(grid_rows, axis=0)
    periods = np.where(periods > 0, periods, np.inf)
    frames = points.reshape(*agent_indices.shape, -1)
    _add_neighbour_weights(
        points,
        pad_periods(periods),
        float(cutoff),
        *build_neighbour_lists(frames, periods, cutoff),
        grid_rows,
        source_weights.reshape(-1, CHANNEL_COUNT),
        weights.reshape(-1, CHANNEL_COUNT),
    )
    return weights


@kernel
def _add_neighbour_weights(
    points: FloatArray,
    periods: Vector,
    cutoff: float,
    neighbour_counts: np.ndarray,
    neighbours: np.ndarray,
    grid_rows: np.ndarray,
    source_weights: FloatArray,
    weights: FloatArray,
) -> None:
    """Add each point's `source_weights`, times the squared envelope, to its neighbours' `weights`.

    `grid_rows` has each point's row in those two arrays.
    """
    list_stop = 0
    for i in range(len(points)):
        list_stop += neighbour_counts[i]
        source = source_weights[grid_rows[i]]
        if not (source[BRIDGED] or source[OMITTED] or source[TRANSITION]):
            continue
        for j in neighbours[list_stop - neighbour_counts[i] : list_stop]:
            offset = compute_offset(points, i, j, periods)
            squared_envelope = (1 - dot(offset, offset) / cutoff**2) ** 4
            for channel in range(CHANNEL_COUNT):
                weights[grid_rows[j], channel] += squared_envelope * source[channel]
