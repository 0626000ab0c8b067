"""Sums over all pairs of sightings of one agent, for each lag between the two.

Tracks are processed in batches. A batch is `values` (tracks, dims, frames) and `weights`
(tracks, frames). Both are 0 where the agent is absent, and the weight is otherwise 1.
"""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from ..._spatial.periodic import apply_minimum_image, get_periods
from ..._spatial.sightings import Sightings
from ..._utils.arrays import freeze_array, is_present
from ..._utils.jit import kernel, vectorised
from ..._utils.validation import FloatArray
from ...trajectory import Trajectory

#: A batch has about this many cells (tracks × frames), so that it stays in the CPU's cache.
BATCH_CELL_COUNT = 2**15

#: Up to this lag, squared displacements are summed directly, which has no cancellation error.
#: Its cost is proportional to the number of lags, and that of the FFT is not.
MAX_DIRECT_LAG = 100


def sum_squared_displacements(traj: Trajectory, max_lag: int) -> FloatArray:
    """Return the sums of |x(t + lag) - x(t)|² and the pair counts, (2, max_lag + 1)."""
    totals = np.zeros((2, max_lag + 1))
    for values, weights in _iterate_unwrapped_batches(traj, max_lag):
        lag_count = min(max_lag + 1, weights.shape[1])
        if lag_count - 1 <= MAX_DIRECT_LAG:
            _add_displacements_directly(values, weights, lag_count, totals)
        else:
            totals[:, :lag_count] += _sum_displacements_by_fft(values, weights, lag_count)
    return totals


def sum_dot_products(table: Sightings, vectors: FloatArray, max_lag: int) -> FloatArray:
    """Return the sums of v(t) · v(t + lag) and the pair counts, (2, max_lag + 1).

    `vectors` (sightings, dims) has NaN in the rows to omit.
    """
    totals = np.zeros((2, max_lag + 1))
    for grid in _iterate_segment_grids(table, vectors, max_lag):
        present_mask = is_present(grid)
        values = np.where(present_mask[..., None], grid, 0).transpose(1, 2, 0)
        lag_count = min(max_lag + 1, len(grid))
        size = fft.next_fast_len(len(grid) + lag_count - 1, real=True)
        spectra = [_sum_power(fft.rfft(series, size)) for series in (values, present_mask.T)]
        sums, pair_counts = fft.irfft(spectra, size)[:, :lag_count]
        totals[:, :lag_count] += sums, np.rint(pair_counts)
    return totals


def _iterate_segment_grids(
    table: Sightings, vectors: FloatArray, max_lag: int
) -> Iterator[FloatArray]:
    """Yield `vectors` as grids (frames, segments, dims), with each segment starting in row 0.

    Tracks are split at the gaps that no lag spans. The segments of a grid differ in length by less
    than a factor of 2, which bounds the padding with NaN.
    """
    first_indices = np.flatnonzero(table.find_segment_starts(max_gap=max_lag - 1))
    row_counts = np.diff(first_indices, append=len(table))
    frames = table.frame_indices[table.agent_order]
    frame_counts = frames[first_indices + row_counts - 1] - frames[first_indices] + 1
    size_classes = np.frexp(frame_counts)[1]
    for size_class in np.unique(size_classes):
        segments = np.flatnonzero(size_classes == size_class)
        batch_size = max(BATCH_CELL_COUNT // frame_counts[segments].max(), 1)
        for start in range(0, len(segments), batch_size):
            batch = segments[start : start + batch_size]
            columns = np.repeat(np.arange(len(batch)), row_counts[batch])
            column_offsets = row_counts[batch].cumsum() - row_counts[batch]
            start_indices = first_indices[batch][columns]
            indices = start_indices + np.arange(len(columns)) - column_offsets[columns]
            grid = np.full((frame_counts[batch].max(), len(batch), vectors.shape[1]), np.nan)
            rows = table.agent_order[indices]
            grid[frames[indices] - frames[start_indices], columns] = vectors[rows]
            yield freeze_array(grid)


def _iterate_unwrapped_batches(
    traj: Trajectory, max_lag: int
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield batches of unwrapped positions, each relative to the start of its track."""
    periods = get_periods(traj.box, traj.dims)
    if traj.is_sparse:
        grids = _iterate_segment_grids(traj.sightings, traj.sightings.positions, max_lag)
    else:
        grids = iter([traj.positions])
    for grid in grids:
        frame_count, track_count, dims = grid.shape
        batch_size = max(BATCH_CELL_COUNT // max(frame_count, 1), 1)
        for first_track in range(0, track_count, batch_size):
            values = np.zeros((min(batch_size, track_count - first_track), dims, frame_count))
            weights = np.zeros((len(values), frame_count))
            _unwrap_tracks(grid, first_track, periods, values, weights)
            yield values, weights


@kernel
def _unwrap_tracks(
    grid: FloatArray, first_track: int, periods: FloatArray, values: FloatArray, weights: FloatArray
) -> None:
    """Fill a batch of zeros from the columns of `grid` that start at `first_track`."""
    track_count, dims, frame_count = values.shape
    for track in range(track_count):
        column = first_track + track
        for frame in range(frame_count):
            # The last axis repeats axis 1 in 2D. The sum is NaN if any coordinate is.
            total = grid[frame, column, 0] + grid[frame, column, 1] + grid[frame, column, dims - 1]
            weights[track, frame] = not np.isnan(total)
        for axis in range(dims):
            period = periods[axis]
            origin = np.nan
            previous = np.nan
            for frame in range(frame_count):
                if weights[track, frame]:
                    coordinate = grid[frame, column, axis]
                    step = coordinate - previous
                    if np.isnan(step):
                        origin = coordinate
                    elif abs(step) > period / 2:
                        origin += step - apply_minimum_image(step, period)
                    values[track, axis, frame] = coordinate - origin
                    previous = coordinate


@vectorised
def _add_displacements_directly(
    values: FloatArray, weights: FloatArray, lag_count: int, totals: FloatArray
) -> None:
    """Add the sums and the pair counts of one batch to `totals` (2, lags)."""
    track_count, dims, frame_count = values.shape
    for track in range(track_count):
        for lag in range(lag_count):
            # Slices keep every index non-negative, which the compiler needs to vectorise.
            start = values[track]
            start_weights = weights[track]
            end_weights = weights[track, lag:]
            end_x = values[track, 0, lag:]
            end_y = values[track, 1, lag:]
            end_z = values[track, dims - 1, lag:]
            total = 0.0
            pair_count = 0.0
            for frame in range(frame_count - lag):
                weight = start_weights[frame] * end_weights[frame]
                squared_distance = (end_x[frame] - start[0, frame]) ** 2
                squared_distance += (end_y[frame] - start[1, frame]) ** 2
                if dims == 3:
                    squared_distance += (end_z[frame] - start[2, frame]) ** 2
                total += weight * squared_distance
                pair_count += weight
            totals[0, lag] += total
            totals[1, lag] += pair_count


def _sum_displacements_by_fft(
    values: FloatArray, weights: FloatArray, lag_count: int
) -> FloatArray:
    """Return the sums and the pair counts of one batch, (2, lag_count).

    With weights w and q = |x|², the sum is w ⋆ q + q ⋆ w - 2 x ⋆ x, where ⋆ is cross-correlation.
    Spectra are summed over the tracks, so a batch needs only one inverse transform of each total.
    """
    track_count, _, frame_count = values.shape
    size = fft.next_fast_len(frame_count + lag_count - 1, real=True)
    power = _sum_power(fft.rfft(values, size))
    if weights.min():  # w = 1, so its correlations are cumulative sums
        squares = np.einsum("tdf,tdf->f", values, values)
        square_sums = (squares + squares[::-1]).cumsum()[::-1]
        sums = square_sums[:lag_count] - 2 * fft.irfft(power, size)[:lag_count]
        pair_counts = track_count * (frame_count - np.arange(lag_count))
    else:
        weight_spectra = fft.rfft(weights, size)
        square_spectra = fft.rfft(np.einsum("tdf,tdf->tf", values, values), size)
        cross_spectrum = (weight_spectra.conj() * square_spectra).real.sum(axis=0)
        sums = 2 * fft.irfft(cross_spectrum - power, size)[:lag_count]
        pair_counts = np.rint(fft.irfft(_sum_power(weight_spectra), size)[:lag_count])
    sums[0] = 0  # only rounding error, as is any negative sum
    return np.maximum([sums, pair_counts], 0)


def _sum_power(spectra: np.ndarray) -> FloatArray:
    """Return the squared modulus of `spectra` (..., frequencies), summed over the leading axes."""
    parts = np.ascontiguousarray(spectra).reshape(-1, spectra.shape[-1]).view(float)
    squares = np.einsum("sf,sf->f", parts, parts)
    return squares[::2] + squares[1::2]
