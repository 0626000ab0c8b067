"""Split recordings into segments that fit in memory, each with two estimates of every state.

The *smooth* estimate uses frames on both sides, and is the more accurate. The *causal* estimate
uses no later frame, so it is independent of later noise and can serve as an instrument.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._spatial.environments import Environments
from ..._spatial.packing import NO_AGENT, assign_columns
from ..._spatial.periodic import get_periods
from ..._spatial.sightings import IndexArray, extract_sightings
from ..._utils.arrays import compute_complex_headings, is_present
from ..._utils.threads import show_progress
from ..._utils.validation import FloatArray
from ...trajectory import Trajectory
from .._track_grids import count_agents_by_frame
from . import gaps
from .noise import Noise
from .samples import SampleTable, build_sample_table
from .smoothing import estimate_causal_states, estimate_smooth_states
from .windows import Window, clean_window

#: Longer segments take more memory, and repeat less work in their margins.
MAX_SEGMENT_FRAMES = 256

#: Frames that a margin has beyond the smoothing window, the history and the longest gap, so that
#: differences and interpolation near the ends of a segment have their inputs.
EXTRA_MARGIN_FRAMES = 7

#: A tracker can report two agents at exactly one position, where the direction between them is
#: undefined. So agent k is shifted by k times this many units in the last place.
SEPARATION_ULPS = 16

#: If the tracks fill less than this fraction of a segment's grid, they share columns.
MIN_FILL_FRACTION = 0.5


@dataclass(frozen=True)
class Segment:
    """Consecutive frames of a recording. Environments are ordered by frame, and then by agent.

    An "agent" is a column, which successive short tracks may share. No sample spans two of them.
    """

    recording_index: int
    frames: range
    dt: float
    positions: FloatArray  # (frames + 2, agents, dims): measured, with one more frame on each side
    accelerations: FloatArray  # (frames, agents, dims), with 0 where unknown
    valid_mask: np.ndarray  # (frames, agents): there is an acceleration and a smooth state
    gap_weights: FloatArray  # (frames, agents, 3), from `gaps.compute_gap_weights`
    smooth_envs: Environments
    causal_envs: Environments

    @cached_property
    def present_mask(self) -> np.ndarray:
        """The mask (frames + 2, agents) of the measured `positions`."""
        return is_present(self.positions)

    @cached_property
    def samples(self) -> SampleTable:
        """The cells that are valid or have a smooth state. The others add nothing to a fit."""
        shape = self.valid_mask.shape
        states = self.smooth_envs.table
        state_mask = is_present(states.positions) | states.velocities.any(axis=(1, 2))
        return build_sample_table(
            self.valid_mask | state_mask.reshape(shape),
            self.valid_mask,
            self.present_mask,
            self.gap_weights,
            compute_complex_headings(self.causal_envs.velocities[:, :2]),  # unused in 3D
        )

    def get_sample_accelerations(self) -> FloatArray:
        """Return the accelerations (samples, dims) of `samples`."""
        return self.samples.gather_values(self.accelerations)


def iterate_segments(
    recordings: Sequence[Trajectory],
    width: int,
    cutoff: float,
    lag_count: int,
    sample_count: float = np.inf,
    *,
    prior: Noise | None = None,
    with_gap_weights: bool = False,
    excluded_segments: Sequence[Segment] = (),
) -> Iterator[Segment]:
    """Yield all segments, or an evenly spaced subset with about `sample_count` agent-frames.

    `prior` describes the motion, for interpolating gaps. Without it, only short ones are bridged.
    """
    agent_counts = [count_agents_by_frame(recording) for recording in recordings]
    excluded_ranges = {(segment.recording_index, segment.frames) for segment in excluded_segments}
    frame_ranges = [
        frame_range
        for frame_range in _select_frame_ranges(agent_counts, sample_count)
        if frame_range not in excluded_ranges
    ]
    half_width = width // 2
    with show_progress(len(frame_ranges), "segment") as progress_bar:
        for recording_index, frames in frame_ranges:
            recording = recordings[recording_index]
            # Long gaps need a wide margin. The margin affects the jump threshold, so it must not
            # depend on the rule's cutoff.
            has_gaps = agent_counts[recording_index].min() < recording.n_agents
            max_gap = gaps.MAX_LONG_GAP if prior is not None and has_gaps else gaps.MAX_SHORT_GAP
            margin = half_width + lag_count + EXTRA_MARGIN_FRAMES + max_gap
            window = clean_window(recording, frames, margin, half_width, cutoff, prior)
            yield _build_segment(
                recording, recording_index, frames, window, cutoff, lag_count, with_gap_weights
            )
            progress_bar.update()


def _select_frame_ranges(
    agent_counts: list[np.ndarray], sample_count: float
) -> list[tuple[int, range]]:
    """Return the recording index and the frames of each non-empty segment to use.

    `agent_counts` has the number of agents present in each frame, for each recording.
    """
    frame_ranges = []
    for recording_index, frame_count in enumerate(map(len, agent_counts)):
        if frame_count > 2:  # the first and the last frame have no acceleration
            segment_count = math.ceil(frame_count / MAX_SEGMENT_FRAMES)
            for frames in np.array_split(np.arange(1, frame_count - 1), segment_count):
                frame_ranges.append((recording_index, range(frames[0], frames[-1] + 1)))
    segment_sizes = np.array([agent_counts[index][frames].sum() for index, frames in frame_ranges])
    selected_indices = np.flatnonzero(segment_sizes)
    if segment_sizes.sum() > sample_count:
        available_count = len(selected_indices)
        subset_size = math.ceil(available_count * sample_count / segment_sizes.sum())
        midpoints = (np.arange(subset_size) + 0.5) * available_count / subset_size
        selected_indices = selected_indices[midpoints.astype(int)]
    return [frame_ranges[index] for index in selected_indices]


def _build_segment(
    recording: Trajectory,
    recording_index: int,
    frames: range,
    window: Window,
    cutoff: float,
    lag_count: int,
    with_gap_weights: bool,
) -> Segment:
    rows = np.array(frames) - window.first_frame  # the indices of `frames` in the window
    padded_rows = slice(rows[0] - 1, rows[-1] + 2)
    periods = get_periods(recording.box, recording.dims)
    origins = _separate_origins(window)
    padded_agent_indices = _assign_tracks(
        is_present(window.filled_positions), padded_rows, lag_count
    )
    agent_indices = padded_agent_indices[1:-1]

    def build_environments(positions: FloatArray, steps: FloatArray) -> Environments:
        steps = _remove_rounding_error(steps, window.resolution)
        velocities = _stack_lags(steps, rows, agent_indices, lag_count) / recording.dt
        positions = _gather_cells(positions[rows] + origins, agent_indices, np.nan)
        return Environments.of_frames(positions, velocities, periods, cutoff, recording.dt)

    smooth_positions, smooth_steps = estimate_smooth_states(
        window.filled_positions, window.half_width
    )
    causal_positions, causal_steps = estimate_causal_states(
        window.measured_positions, window.filled_positions, window.half_width
    )
    second_differences = np.diff(window.short_filled_positions[padded_rows], 2, axis=0)
    accelerations = _remove_rounding_error(second_differences, window.resolution) / recording.dt**2
    valid_mask = _find_valid_samples(window, rows, lag_count)
    gap_weights = np.zeros((*valid_mask.shape, gaps.CHANNEL_COUNT))
    if with_gap_weights and not is_present(window.measured_positions).all():
        gap_weights = _compute_window_gap_weights(
            window, rows, smooth_positions, origins, periods, cutoff
        )
    return Segment(
        recording_index=recording_index,
        frames=frames,
        dt=recording.dt,
        positions=_gather_cells(
            window.measured_positions[padded_rows] + origins, padded_agent_indices, np.nan
        ),
        accelerations=_gather_cells(np.nan_to_num(accelerations), agent_indices, 0),
        valid_mask=_gather_cells(valid_mask, agent_indices, False),
        gap_weights=_gather_cells(gap_weights, agent_indices, 0),
        smooth_envs=build_environments(smooth_positions, smooth_steps),
        causal_envs=build_environments(causal_positions, causal_steps),
    )


def _assign_tracks(present_mask: np.ndarray, rows: slice, lag_count: int) -> IndexArray:
    """Return the agent of `present_mask` that each cell (rows, columns) holds, or NO_AGENT.

    The cost of a fit is proportional to the number of cells, whether they are occupied or not.
    """
    agent_mask = present_mask[rows].any(axis=0)
    row_count = rows.stop - rows.start
    if not agent_mask.any():
        return np.full((row_count, 1), NO_AGENT)
    if present_mask[rows, agent_mask].mean() >= MIN_FILL_FRACTION:
        return np.tile(np.flatnonzero(agent_mask), (row_count, 1))
    # After a track ends, its lagged velocities still count in the column norms of the design.
    occupied_mask = present_mask.copy()
    for lag in range(1, lag_count + 1):
        occupied_mask[lag:] |= present_mask[:-lag]
    occupied_mask = occupied_mask[rows] & agent_mask
    placeholders = np.where(occupied_mask[..., None], 0.0, np.nan)
    table = extract_sightings(placeholders, None, np.zeros_like(occupied_mask))
    return assign_columns(table, max_gap=0)[1]


def _gather_cells(grid: np.ndarray, agent_indices: IndexArray, fill_value: float) -> np.ndarray:
    """Rearrange `grid` (frames, agents, ...) as `agent_indices` (frames, columns) specifies."""
    frame_offsets = grid.shape[1] * np.arange(len(grid))[:, None]
    cells = grid.reshape(-1, *grid.shape[2:]).take(frame_offsets + agent_indices, axis=0)
    cells[agent_indices == NO_AGENT] = fill_value
    return cells


def _separate_origins(window: Window) -> FloatArray:
    """Return ``window.origins``, shifted so that no two agents coincide. See `SEPARATION_ULPS`."""
    max_offset = np.nanmax(abs(window.measured_positions), initial=0)
    ulp = np.spacing(abs(window.origins).max() + max_offset)
    return window.origins + SEPARATION_ULPS * ulp * np.arange(len(window.origins))[:, None]


def _remove_rounding_error(differences: FloatArray, resolution: float) -> FloatArray:
    """Set `differences` up to `resolution` to 0, so that a stationary agent has no heading."""
    return np.where(abs(differences) <= resolution, 0, differences)


def _stack_lags(
    steps: FloatArray, rows: np.ndarray, agent_indices: IndexArray, lag_count: int
) -> FloatArray:
    """Return (rows, columns, lag_count + 1, dims): the current step, and then the earlier ones.

    A missing earlier step is replaced by the current one, so that an agent whose track has just
    started is still a neighbour.
    """
    lagged_steps = np.stack(
        [
            _gather_cells(steps[(rows - lag).clip(0)], agent_indices, np.nan)
            for lag in range(lag_count + 1)
        ],
        axis=2,
    )
    return np.nan_to_num(np.where(np.isnan(lagged_steps), lagged_steps[:, :, :1], lagged_steps))


def _find_valid_samples(window: Window, rows: np.ndarray, lag_count: int) -> np.ndarray:
    """Return the mask (rows, agents) of samples whose next, current and lagged steps all exist."""
    steps = np.diff(window.short_filled_positions, axis=0, prepend=np.nan)
    step_mask = is_present(steps) & ~window.link_mask
    return np.all([step_mask[(rows - lag).clip(0)] for lag in range(-1, lag_count + 1)], axis=0)


def _compute_window_gap_weights(
    window: Window,
    rows: np.ndarray,
    smooth_positions: FloatArray,
    origins: FloatArray,
    periods: FloatArray,
    cutoff: float,
) -> FloatArray:
    """Return `gaps.compute_gap_weights` for the `rows` of `window`."""
    located_mask = is_present(smooth_positions)
    imputed_positions = gaps.impute_nearest_observation(window.measured_positions, window.max_gap)
    positions = np.where(located_mask[..., None], smooth_positions, imputed_positions) + origins
    gap_lengths = gaps.compute_gap_lengths(is_present(window.measured_positions))
    gap_lengths[np.isinf(gap_lengths)] = gaps.MAX_SHORT_GAP  # a jump removed the other endpoint
    # A weight depends on the two preceding frames too.
    input_rows = slice(max(rows[0] - 2, 0), rows[-1] + 1)
    weights = gaps.compute_gap_weights(
        positions[input_rows], located_mask[input_rows], gap_lengths[input_rows], periods, cutoff
    )
    return weights[-len(rows) :]
