"""The number of bars that cover [ε - α, ε + α] in every frame, for crockers and their stacks."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._utils.jit import inlined, kernel
from .._utils.memory import MIN_CHECKED_BYTES, require_memory
from .._utils.threads import (
    DONE_COUNT,
    STOP_FLAG,
    JobState,
    resolve_worker_count,
)
from .._utils.validation import FloatArray, as_float_array, check_int
from ._batches import (
    iterate_higher_bars,
    process_blocks,
    select_kernel_degree,
)
from ._cloud_series import Clouds
from ._persistence import SYNCHRONOUS_MAX_POINTS
from ._rips.bars import BIRTH, DEATH, DEGREE
from ._rips.cocycles import CocycleStore
from ._rips.cohomology import DEGREE_ZERO_ONLY, INCOMPLETE, ComplexState, compute_persistence
from ._rips.degree_two import LinkState
from ._rips.dispatch import bypass_dispatch
from ._rips.edge_list import EdgeList, get_capacity
from ._rips.edges import Metric, compute_threshold, gather_vertices, list_edges
from ._rips.sorting import partition_edges, sort_vertices
from ._rips.workspace import Workspace

Counts = NDArray[np.int64]
Alphas = FloatArray | list[float]

# A cost is in units of the time for one pair of points.
FRAME_OVERHEAD_COST = 1000
DEGREE_TWO_COST_FACTOR = 10
MIN_PARALLEL_COST = 3e5  # about a millisecond; a shorter job gains nothing from threads
MAX_SYNCHRONOUS_COST = 3e6  # a shorter job needs no progress bar, and may block Ctrl-C

#: An allowance for the bounds of an interval, and for the copies made in sorting them.
BYTES_PER_INTERVAL = 48.0
BYTES_PER_COUNT = 8.0


class Intervals(NamedTuple):
    """The intervals [ε - α, ε + α] for which covering bars are counted."""

    lower_bounds: FloatArray  # (alphas, scales)
    upper_bounds: FloatArray
    sorted_bounds: FloatArray  # both kinds, in one dimension
    has_width: bool  # some α is positive, so it matters which birth is paired with a death

    @classmethod
    def from_grids(cls, scales: FloatArray, alphas: Alphas) -> Intervals:
        if len(alphas) == 1 and not alphas[0]:
            bounds = scales[None]
            return cls(bounds, bounds, scales, False)
        alpha_column = np.reshape(alphas, (-1, 1))
        lower_bounds = np.maximum(scales - alpha_column, 0)
        upper_bounds = scales + alpha_column
        # The stable sort merges the sorted rows, which is faster than np.unique.
        bounds = np.sort(np.concatenate([lower_bounds, upper_bounds], axis=None), stable=True)
        is_distinct = np.concatenate([[True], bounds[1:] != bounds[:-1]])
        return cls(lower_bounds, upper_bounds, bounds[is_distinct], True)


def as_scale_grid(name: str, values: ArrayLike) -> FloatArray:
    """Validate a grid of scales or of alphas, and return a copy."""
    is_float_array = type(values) is np.ndarray and values.dtype == np.float64
    grid = (values if is_float_array else as_float_array(name, values)).copy()  # type: ignore[union-attr]
    if grid.ndim != 1 or not len(grid):
        raise ValueError(
            f"{name} must be a non-empty list of distances, not an array of shape {grid.shape}. "
            "Try np.linspace(0, max_scale, 50)."
        )
    index = _normalise_grid(grid)
    if index == len(grid):
        return grid
    if not 0 <= grid[index] < math.inf:
        raise ValueError(
            f"{name} must be finite and 0 or more, but {name}[{index}] is {grid[index]:g}."
        )
    raise ValueError(
        f"{name} must be sorted in increasing order, but {grid[index]:g} follows "
        f"{grid[index - 1]:g}. Pass np.sort({name})."
    )


@bypass_dispatch
@kernel
def _normalise_grid(grid: FloatArray) -> int:
    """Replace -0.0 by 0.0, and return the first index of an invalid value, or else len(grid).

    The bit pattern of -0.0 would sort incorrectly. A value is invalid if it is negative,
    non-finite or less than the one before.
    """
    for i in range(len(grid)):
        minimum = grid[i - 1] if i else 0.0
        if not minimum <= grid[i] < np.inf:
            return i
        grid[i] = abs(grid[i])
    return len(grid)


def count_covering_bars(
    clouds: Clouds, scales: FloatArray, alphas: Alphas, max_degree: int, n_jobs: int | None
) -> Counts:
    """Return the number of bars that cover each interval, (degrees, frames, scales, alphas)."""
    degree_count = check_int("max_degree", max_degree, minimum=0) + 1
    frame_count, point_count, _ = clouds._get_packed_shape()
    shape = (degree_count, frame_count, len(scales), len(alphas))
    interval_count = len(scales) * len(alphas)
    bytes_per_interval = BYTES_PER_COUNT * degree_count * frame_count + BYTES_PER_INTERVAL
    byte_count = bytes_per_interval * interval_count
    if byte_count >= MIN_CHECKED_BYTES:  # formatting the message would slow a small call
        require_memory(byte_count, f"A result of shape {shape}", "Use fewer scales.")
    counts = np.zeros(shape, np.int64)
    intervals = Intervals.from_grids(scales, alphas)

    kernel_degree = select_kernel_degree(degree_count - 1, point_count)
    cost = math.inf
    if point_count <= SYNCHRONOUS_MAX_POINTS:
        cost = frame_count * (point_count * point_count + FRAME_OVERHEAD_COST + interval_count)
        cost *= DEGREE_TWO_COST_FACTOR if kernel_degree == 2 else 1
    if n_jobs is None and cost < MIN_PARALLEL_COST:
        thread_count = 1
    else:
        thread_count = max(1, min(resolve_worker_count(n_jobs), frame_count))
    is_synchronous = thread_count == 1 and cost < MAX_SYNCHRONOUS_COST
    kernel_counts = counts if kernel_degree == max_degree else counts[: kernel_degree + 1]
    process_block = partial(_fill_counts, intervals, kernel_counts)
    process_blocks(clouds, process_block, kernel_degree, thread_count, is_synchronous)

    if max_degree > kernel_degree:
        max_scale = intervals.sorted_bounds[-1]
        higher_bars = iterate_higher_bars(clouds, max_degree, max_scale, thread_count)
        for frame_index, bars in enumerate(higher_bars):
            for degree in range(2, degree_count):
                _count_bars(bars, degree, intervals, counts[degree, frame_index])
    return counts


def _fill_counts(
    intervals: Intervals, counts: Counts, first_frame: int, workspace: Workspace
) -> None:
    """Fill `counts`, up to degree 2 at most, for the block that starts at `first_frame`."""
    max_birth = (DEGREE_ZERO_ONLY, intervals.lower_bounds.item(0, -1), math.inf)[len(counts) - 1]
    job_state = workspace.job_state
    frame_index = 0
    stop_frame = len(workspace.points)
    while frame_index < stop_frame and not job_state[STOP_FLAG]:
        if workspace.is_brute_force:  # returning to Python after each frame would dominate
            frame_index = _count_bars_by_frame(
                workspace.points,
                intervals,
                max_birth,
                counts,
                first_frame,
                frame_index,
                workspace.metric,
                workspace.edges,
                workspace.ordered_edges,
                workspace.bucket_ends,
                workspace.state,
                workspace.store,
                job_state,
                workspace.link,
            )
        if frame_index < stop_frame:  # a large frame, or one that needs larger buffers
            bounds = intervals.sorted_bounds
            is_paired = intervals.has_width
            bars = workspace.compute_bars(frame_index, bounds[-1], max_birth, bounds, is_paired)
            for degree in range(len(counts)):
                _count_bars(bars, degree, intervals, counts[degree, first_frame + frame_index])
            job_state[DONE_COUNT] += 1
            frame_index += 1


@kernel
def count_bars_by_frame(
    points: FloatArray,
    intervals: Intervals,
    max_birth: float,
    counts: Counts,
    first_frame: int,
    start_frame: int,
    metric: Metric,
    edges: EdgeList,
    ordered_edges: EdgeList,
    bucket_ends: NDArray[np.int64],
    state: ComplexState,
    store: CocycleStore,
    job_state: JobState,
    link: LinkState | None,
) -> int:
    """Count the bars of each frame i ≥ `start_frame` of `points` in ``counts[:, first_frame + i]``.

    Returns the first i that overflowed a buffer, or else len(points).
    """
    bounds = intervals.sorted_bounds
    for frame_index in range(start_frame, len(points)):
        cloud = points[frame_index]
        vertex_count = gather_vertices(cloud, metric)
        sort_vertices(metric, vertex_count, bucket_ends)
        threshold = compute_threshold(cloud, metric, vertex_count, bounds[-1])
        edge_count = list_edges(cloud, metric, vertex_count, threshold, edges, job_state)
        if edge_count + points.shape[1] > get_capacity(edges):
            return frame_index
        partition_edges(edges, edge_count, threshold, bounds, ordered_edges, bucket_ends)
        end_row = compute_persistence(
            ordered_edges,
            vertex_count,
            edge_count,
            max_birth,
            intervals.has_width,
            state,
            store,
            job_state,
            link,
        )
        if end_row == INCOMPLETE:
            return frame_index
        for degree in range(len(counts)):
            frame_counts = counts[degree, first_frame + frame_index]
            _count_bars(state.bars[1:end_row], degree, intervals, frame_counts)
        job_state[DONE_COUNT] += 1
    return len(points)


_count_bars_by_frame = bypass_dispatch(count_bars_by_frame)


@inlined
def _search_sorted(values: FloatArray, target: float, index: int) -> int:
    """Return the index of the first value ≥ `target`, by a linear search from `index`.

    Bars are nearly sorted, so the previous result is a good starting index.
    """
    while index > 0 and values[index - 1] >= target:
        index -= 1
    while index < len(values) and values[index] < target:
        index += 1
    return index


@kernel
def _count_bars(bars: FloatArray, degree: int, intervals: Intervals, counts: Counts) -> None:
    """Fill `counts` (scales, alphas) with the number of bars with birth ≤ ε - α, ε + α < death."""
    scale_count, alpha_count = counts.shape
    # Each bar covers a range of scales. Store the differences along that axis, then sum them.
    for alpha_index in range(alpha_count):
        lower_bounds = intervals.lower_bounds[alpha_index]
        upper_bounds = intervals.upper_bounds[alpha_index]
        start_index = np.int64(0)
        stop_index = np.int64(0)
        for bar in bars:
            if bar[DEGREE] == degree and bar[DEATH] > upper_bounds[0]:
                start_index = _search_sorted(lower_bounds, bar[BIRTH], start_index)
                if start_index < scale_count and bar[DEATH] > upper_bounds[start_index]:
                    stop_index = _search_sorted(upper_bounds, bar[DEATH], stop_index)
                    counts[start_index, alpha_index] += 1
                    if stop_index < scale_count:
                        counts[stop_index, alpha_index] -= 1
        count = 0
        for scale_index in range(scale_count):
            count += counts[scale_index, alpha_index]
            counts[scale_index, alpha_index] = count
