"""Kernels for the features of each fish: its position in the school, and its responses.

Lengths are in units of the *spacing*, the median distance to a nearest neighbour. The *drift* is
the school's mean displacement in one frame, and its *heading* is the direction of the smoothed
drift. A *cue* is a vector that a fish may respond to.

Saved detectors hold weights for exactly these features, so changing one changes the file format.
"""

import numpy as np
from numpy.typing import NDArray

from ..._spatial.periodic import get_periods, pad_periods
from ..._utils.jit import inlined, kernel
from ..._utils.validation import FloatArray
from ..._utils.vectors import (
    Vector,
    add_scaled,
    dot,
    get_row,
    normalise_vector,
    scale_vector,
)
from .neighbourhoods import NEIGHBOURHOOD_RADII, Neighbourhoods, sum_neighbourhoods

#: A fish's displacement is correlated with its cues at these lags, in frames.
RESPONSE_LAGS = (0, 1, 2, 4)

#: The heading is averaged over this many frames on either side.
SMOOTHING_HALF_WIDTH = 2

#: One cue for each neighbourhood, and three that derive from the heading.
CUE_COUNT = len(NEIGHBOURHOOD_RADII) + 3

#: A fish with fewer neighbours than this in its largest neighbourhood counts as isolated.
MIN_NEIGHBOUR_COUNT = 3

# The first column of each group of features, which are means over the measured displacements.
NEIGHBOURHOOD_COLUMN = 0  # for each radius: the fraction of the school within it, and asymmetry
INDIVIDUAL_COLUMN = 2 * len(NEIGHBOURHOOD_RADII)  # rear cosine, its square, speed², isolation
CUE_NORM_COLUMN = INDIVIDUAL_COLUMN + 4  # for each cue: its squared norm
RESPONSE_COLUMN = CUE_NORM_COLUMN + CUE_COUNT  # for each lag and cue: displacement · cue
FEATURE_COUNT = RESPONSE_COLUMN + len(RESPONSE_LAGS) * CUE_COUNT

#: A fish needs a measured displacement in one frame out of this many. Otherwise its row is NaN.
MAX_FRAMES_PER_STEP = 10


def compute_drifts(positions: FloatArray, step_mask: NDArray[np.bool_]) -> FloatArray:
    """Return the mean of the displacements in `step_mask` that start in each frame, (frames, 3)."""
    drifts = np.zeros((len(positions), 3))
    _fill_drifts(positions, step_mask, drifts)
    return drifts


def compute_fish_features(
    positions: FloatArray,
    step_mask: NDArray[np.bool_],
    fish_indices: NDArray[np.intp],
    step_counts: NDArray[np.intp],
    drifts: FloatArray,
    box: FloatArray | None,
    spacing: float,
) -> FloatArray:
    """Return the features (fish, FEATURE_COUNT) of unwrapped `positions`.

    `step_mask` (frames - 1, columns) marks the displacements that were measured, not interpolated.
    `fish_indices` (frames, columns) gives the fish in each cell, and `step_counts` (fish,) the
    number of its measured displacements.
    """
    frame_count, column_count, dims = positions.shape
    periods = pad_periods(get_periods(box, dims))
    cue_history = np.zeros((max(RESPONSE_LAGS) + 1, column_count, CUE_COUNT, 3))
    feature_sums = np.zeros((len(step_counts), FEATURE_COUNT))
    _accumulate_features(
        positions,
        step_mask,
        fish_indices,
        periods,
        spacing,
        drifts,
        Neighbourhoods.allocate(column_count),
        cue_history,
        feature_sums,
    )
    tracked_mask = step_counts >= frame_count / MAX_FRAMES_PER_STEP
    return feature_sums / np.where(tracked_mask, step_counts, np.nan)[:, None]


@inlined
def _subtract_vectors(a: Vector, b: Vector) -> Vector:
    return add_scaled(a, -1, b)


@inlined
def _set_row(array: FloatArray, index: int, vector: Vector) -> None:
    array[index, 0], array[index, 1], array[index, 2] = vector


@inlined
def _compute_step(positions: FloatArray, frame: int, i: int) -> Vector:
    """Return the displacement of fish i from `frame` to the next."""
    return _subtract_vectors(get_row(positions[frame + 1], i), get_row(positions[frame], i))


@kernel
def _fill_drifts(positions: FloatArray, step_mask: NDArray[np.bool_], drifts: FloatArray) -> None:
    for frame in range(len(positions) - 1):
        step_sum = (0.0, 0.0, 0.0)
        step_count = 0
        for i in range(positions.shape[1]):
            if step_mask[frame, i]:
                step_sum = add_scaled(step_sum, 1, _compute_step(positions, frame, i))
                step_count += 1
        _set_row(drifts, frame, scale_vector(step_sum, 1 / max(step_count, 1)))


@inlined
def _compute_heading(drifts: FloatArray, start_frame: int, stop_frame: int) -> Vector:
    """Return the unit vector along the total drift in a range of frames."""
    drift_sum = (0.0, 0.0, 0.0)
    for frame in range(max(start_frame, 0), min(stop_frame, len(drifts))):
        drift_sum = add_scaled(drift_sum, 1, get_row(drifts, frame))
    return normalise_vector(drift_sum)


@inlined
def _compute_heading_change(drifts: FloatArray, frame: int) -> Vector:
    """Return the heading after `frame` minus the heading before it."""
    window_length = 2 * SMOOTHING_HALF_WIDTH
    previous_heading = _compute_heading(drifts, frame - window_length, frame)
    next_heading = _compute_heading(drifts, frame, frame + window_length)
    return _subtract_vectors(next_heading, previous_heading)


@inlined
def _accumulate_responses(
    step: Vector, cue_history: FloatArray, frame: int, i: int, sums: FloatArray
) -> None:
    """Add the squared norms of fish i's cues, and their lagged products with `step`, to `sums`."""
    cues = cue_history[frame % len(cue_history), i]
    for k in range(CUE_COUNT):
        sums[CUE_NORM_COLUMN + k] += dot(get_row(cues, k), get_row(cues, k))
    for lag_index, lag in enumerate(RESPONSE_LAGS):
        lagged_cues = cue_history[(frame - lag) % len(cue_history), i]
        first_column = RESPONSE_COLUMN + lag_index * CUE_COUNT
        for k in range(CUE_COUNT):
            sums[first_column + k] += dot(step, get_row(lagged_cues, k))


@kernel
def _accumulate_features(
    positions: FloatArray,
    step_mask: NDArray[np.bool_],
    fish_indices: NDArray[np.intp],
    periods: Vector,
    spacing: float,
    drifts: FloatArray,
    neighbourhoods: Neighbourhoods,
    cue_history: FloatArray,
    feature_sums: FloatArray,
) -> None:
    """Sum each fish's features over the frames. `cue_history` is a ring buffer of recent cues."""
    radius_count = len(NEIGHBOURHOOD_RADII)
    for frame in range(len(positions) - 1):
        present_count = sum_neighbourhoods(positions[frame], periods, spacing, neighbourhoods)
        start_frame = frame - SMOOTHING_HALF_WIDTH
        heading = _compute_heading(drifts, start_frame, frame + SMOOTHING_HALF_WIDTH + 1)
        heading_change = _compute_heading_change(drifts, frame)
        for i in range(positions.shape[1]):
            cues = cue_history[frame % len(cue_history), i]
            step = _compute_step(positions, frame, i)
            if np.isnan(sum(step)):
                cues[:] = 0
                continue
            sums = feature_sums[fish_indices[frame, i]]

            # An interpolated step adds to no sum, but later steps are correlated with its cues.
            is_measured = step_mask[frame, i]
            for k in range(radius_count):
                offset_sum = get_row(neighbourhoods.offset_sums[i], k)
                neighbour_count = neighbourhoods.counts[i, k]
                centroid_direction = normalise_vector(offset_sum)
                rear_cosine = dot(centroid_direction, heading)  # 1 directly behind the centroid
                _set_row(cues, k, add_scaled(centroid_direction, -rear_cosine, heading))
                if is_measured:
                    asymmetry = dot(centroid_direction, offset_sum) / max(neighbour_count, 1)
                    sums[NEIGHBOURHOOD_COLUMN + 2 * k] += neighbour_count / present_count
                    sums[NEIGHBOURHOOD_COLUMN + 2 * k + 1] += asymmetry

            # From here, `rear_cosine` and `neighbour_count` are those of the whole school.
            _set_row(cues, radius_count, heading)
            _set_row(cues, radius_count + 1, heading_change)
            _set_row(cues, radius_count + 2, scale_vector(heading, rear_cosine))
            if is_measured:
                relative_step = _subtract_vectors(step, get_row(drifts, frame))
                relative_step = scale_vector(relative_step, 1 / spacing)
                sums[INDIVIDUAL_COLUMN] += rear_cosine
                sums[INDIVIDUAL_COLUMN + 1] += rear_cosine**2
                sums[INDIVIDUAL_COLUMN + 2] += dot(relative_step, relative_step)
                sums[INDIVIDUAL_COLUMN + 3] += 1.0 * (neighbour_count < MIN_NEIGHBOUR_COUNT)
                _accumulate_responses(relative_step, cue_history, frame, i, sums)
