"""Select the pairs of tracks that overlap, and correlate their headings at each lag."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._spatial.sightings import IndexArray, Sightings
from ..._utils.arrays import compute_norms
from ..._utils.jit import kernel, vectorised
from ..._utils.memory import require_memory
from ..._utils.threads import DONE_COUNT, STOP_FLAG, JobState, run_in_threads
from ..._utils.validation import FloatArray, check_int
from ...trajectory import Trajectory, require_trajectory
from .._results import describe_variable

#: The default `max_lag` is this many frames, and at most this fraction of the recording.
DEFAULT_MAX_LAG = 20
MAX_DEFAULT_LAG_FRACTION = 0.25

#: The default `max_tracks`, unless one frame has more agents. Their curves take about 80 MB.
DEFAULT_MAX_TRACKS = 500

#: Correlations that differ by less than this are equal except for rounding.
CORRELATION_TOLERANCE = 1e-12

#: Fewer products of headings take too little time to need a worker thread and a progress bar.
MIN_THREADED_PRODUCTS = 1e8

#: The arrays (pairs, lags) and a result (tracks, tracks, lags) take this much for each cell.
BYTES_PER_PAIR_AND_LAG = 32

MEMORY_REMEDY = "Lower max_tracks or max_lag, or take a subset with traj.select_agents(ids)."


class HeadingTracks(NamedTuple):
    """Unit headings, track after track, with a row for each frame from its first to its last."""

    headings: FloatArray  # (rows, dims), zero where there is no heading
    valid_flags: NDArray[np.uint8]  # (rows,), 1 where there is a heading
    start_frames: IndexArray  # (tracks,)
    stop_frames: IndexArray
    row_offsets: IndexArray  # frame f of track i is row row_offsets[i] + f


@dataclass(frozen=True)
class PairCorrelations:
    """The correlation curve of each pair of tracks (i, j), i ≤ j, that overlaps long enough."""

    tracks: HeadingTracks
    ids: np.ndarray  # (tracks,)
    pairs: IndexArray  # (pairs, 2)
    lags: IndexArray  # from -max_lag to max_lag, in frames
    curves: FloatArray  # (pairs, lags)
    overlaps: IndexArray  # (pairs,), the number of frames in which both have a heading
    attrs: dict[str, Any]

    def find_peaks(self) -> tuple[FloatArray, FloatArray]:
        """Return the lag in frames and the height of each curve's maximum, each (pairs,).

        Of equal maxima the one nearest to lag 0 counts. The lag is NaN if two are equally near.
        """
        heights = np.nanmax(self.curves, axis=1)
        peak_mask = self.curves >= heights[:, None] - CORRELATION_TOLERANCE
        max_lag = self.lags[-1]
        forward_mask = peak_mask[:, max_lag:]
        backward_mask = peak_mask[:, max_lag::-1]
        distances = (forward_mask | backward_mask).argmax(axis=1)
        rows = np.arange(len(distances))
        signs = forward_mask[rows, distances].astype(int) - backward_mask[rows, distances]
        return np.where((signs == 0) & (distances > 0), np.nan, signs * distances), heights

    def build_matrix(
        self, values: np.ndarray, mirrored_values: np.ndarray, fill_value: Any = np.nan
    ) -> np.ndarray:
        """Return (tracks, tracks, ...), with `values` at (i, j) and `mirrored_values` at (j, i)."""
        matrix = np.full((len(self.ids), len(self.ids), *values.shape[1:]), fill_value)
        first_tracks, second_tracks = self.pairs.T
        matrix[second_tracks, first_tracks] = mirrored_values
        matrix[first_tracks, second_tracks] = values
        return matrix

    def build_coordinates(self) -> dict[str, xr.Variable]:
        return {
            name: xr.Variable(name, self.ids, describe_variable(name))
            for name in ("leader", "follower")
        }


def correlate_pairs(
    traj: Trajectory, max_lag: int | None, min_overlap: int | None, max_tracks: int | None
) -> PairCorrelations:
    """Check the arguments that the measures of influence share, and compute the curves."""
    require_trajectory(traj)
    table = traj.sightings
    if max_lag is None:
        max_lag = int(np.clip(MAX_DEFAULT_LAG_FRACTION * traj.n_frames, 1, DEFAULT_MAX_LAG))
    max_lag = check_int("max_lag, in frames,", max_lag, minimum=1)
    if min_overlap is None:
        min_overlap = max(min(2 * max_lag + 1, traj.n_frames), 1)
    min_overlap = check_int("min_overlap, in frames,", min_overlap, minimum=1)
    if max_tracks is None:
        max_tracks = int(np.diff(table.frame_offsets).max(initial=DEFAULT_MAX_TRACKS))
    max_tracks = check_int("max_tracks", max_tracks, minimum=2)

    speeds = compute_norms(table.velocities)
    heading_counts = np.bincount(table.agent_indices[speeds > 0], minlength=traj.n_agents)
    agent_indices = np.arange(traj.n_agents)
    if traj.n_agents > max_tracks:
        longest_indices = np.sort(np.argsort(-heading_counts, stable=True)[:max_tracks])
        agent_indices = longest_indices[heading_counts[longest_indices] >= min_overlap]
    require_memory(
        BYTES_PER_PAIR_AND_LAG * len(agent_indices) ** 2 / 2 * (2 * max_lag + 1),
        f"Correlating {len(agent_indices):,} tracks with max_lag={max_lag:,}",
        MEMORY_REMEDY,
    )
    tracks = _gather_headings(table, speeds, agent_indices)
    pairs, curves, overlaps = _compute_curves(tracks, max_lag, min_overlap)
    attrs = {
        "max_lag": max_lag,
        "min_overlap": min_overlap,
        "max_tracks": max_tracks,
        "track_count": len(agent_indices),
        "omitted_track_count": traj.n_agents - len(agent_indices),
        "pair_count": int(np.count_nonzero(pairs[:, 0] != pairs[:, 1])),
        "selection": (
            f"pairs with headings in at least {min_overlap} common frames, among the "
            f"{len(agent_indices)} longest of {traj.n_agents} tracks"
        ),
    }
    ids = np.array([traj.ids[index] for index in agent_indices])
    lags = np.arange(-max_lag, max_lag + 1)
    return PairCorrelations(tracks, ids, pairs, lags, curves, overlaps, attrs)


def _gather_headings(
    table: Sightings, speeds: FloatArray, agent_indices: IndexArray
) -> HeadingTracks:
    """Return the headings of `agent_indices`. A speed of 0 or NaN gives no heading."""
    track_of_agent = np.full(table.n_agents, -1)
    track_of_agent[agent_indices] = np.arange(len(agent_indices))
    rows = np.flatnonzero((track_of_agent >= 0)[table.agent_indices] & (speeds > 0))
    track_indices = track_of_agent[table.agent_indices[rows]]
    frame_indices = table.frame_indices[rows]
    stop_frames = np.zeros(len(agent_indices), np.intp)
    np.maximum.at(stop_frames, track_indices, frame_indices + 1)
    start_frames = stop_frames.copy()
    np.minimum.at(start_frames, track_indices, frame_indices)
    first_rows = np.cumulative_sum(stop_frames - start_frames, include_initial=True)
    row_offsets = first_rows[:-1] - start_frames

    shape = first_rows[-1], table.positions.shape[1]
    operation = f"Storing the headings of {len(agent_indices):,} tracks"
    require_memory(np.prod(shape, dtype=float) * speeds.itemsize, operation, MEMORY_REMEDY)
    target_rows = row_offsets[track_indices] + frame_indices
    headings = np.zeros(shape)
    headings[target_rows] = table.velocities[rows] / speeds[rows, None]
    valid_flags = np.zeros(len(headings), np.uint8)
    valid_flags[target_rows] = 1
    return HeadingTracks(headings, valid_flags, start_frames, stop_frames, row_offsets)


def find_common_spans(tracks: HeadingTracks, pairs: IndexArray) -> IndexArray:
    """Return the start and stop frames (pairs, 2) of the span that both tracks of a pair cover."""
    return np.column_stack(
        [tracks.start_frames[pairs].max(axis=1), tracks.stop_frames[pairs].min(axis=1)]
    )


def _compute_curves(
    tracks: HeadingTracks, max_lag: int, min_overlap: int
) -> tuple[IndexArray, FloatArray, IndexArray]:
    """Return the pairs that overlap by `min_overlap` frames, their curves and their overlaps."""
    pairs = np.column_stack(np.triu_indices(len(tracks.start_frames)))
    span_lengths = np.diff(find_common_spans(tracks, pairs))[:, 0]
    pairs = pairs[span_lengths >= min_overlap]
    curves = np.empty((len(pairs), 2 * max_lag + 1))
    overlaps = np.empty(len(pairs), np.intp)

    def fill_curves(job_state: JobState) -> None:
        _fill_curves(tracks, tracks.headings.ravel(), pairs, curves, overlaps, job_state)

    is_small = span_lengths.clip(0).sum() * curves.shape[1] < MIN_THREADED_PRODUCTS
    run_in_threads([fill_curves], total=len(pairs), unit="pair", synchronous=is_small)
    overlap_mask = overlaps >= min_overlap
    return pairs[overlap_mask], curves[overlap_mask], overlaps[overlap_mask]


@vectorised
def _sum_products(first: FloatArray, second: FloatArray) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@vectorised
def _count_common_flags(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> int | np.int64:
    count: int | np.int64 = 0
    for index in range(len(first)):
        count += np.int64(first[index] & second[index])
    return count


@kernel
def _fill_curves(
    tracks: HeadingTracks,
    flat_headings: FloatArray,
    pairs: IndexArray,
    curves: FloatArray,
    overlaps: IndexArray,
    job_state: JobState,
) -> None:
    """Fill `curves` (pairs, lags), with NaN at a lag that has no sample, and `overlaps`."""
    dims = tracks.headings.shape[1]
    max_lag = curves.shape[1] // 2
    for pair_index in range(len(pairs)):
        if job_state[STOP_FLAG]:
            return
        i = pairs[pair_index, 0]
        j = pairs[pair_index, 1]
        for lag in range(-max_lag, max_lag + 1):
            start_frame = max(tracks.start_frames[i], tracks.start_frames[j] - lag)
            stop_frame = min(tracks.stop_frames[i], tracks.stop_frames[j] - lag)
            length = max(stop_frame - start_frame, 0)
            row_i = tracks.row_offsets[i] + start_frame
            row_j = tracks.row_offsets[j] + start_frame + lag
            sample_count = _count_common_flags(
                tracks.valid_flags[row_i : row_i + length],
                tracks.valid_flags[row_j : row_j + length],
            )
            total = _sum_products(
                flat_headings[dims * row_i : dims * (row_i + length)],
                flat_headings[dims * row_j : dims * (row_j + length)],
            )
            curves[pair_index, max_lag + lag] = total / sample_count
            if lag == 0:
                overlaps[pair_index] = sample_count
        job_state[DONE_COUNT] = pair_index + 1
