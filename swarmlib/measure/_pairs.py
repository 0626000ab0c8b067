"""The pairs of agents that share a frame, in batches of bounded size."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._spatial.cell_list import (
    ROUNDING_MARGIN,
    CellList,
    fill_candidate_ranges,
    sort_into_cells,
)
from .._spatial.cutoff import MAX_SAMPLED_FRAMES, FrameBlock, compute_default_cutoff
from .._spatial.periodic import (
    apply_minimum_image,
    build_kd_tree,
    get_periods,
    wrap_coordinate,
    wrap_positions,
)
from .._spatial.sightings import IndexArray, Sightings
from .._utils.jit import inlined, kernel
from .._utils.sorting import insert_sorted
from .._utils.validation import FloatArray

#: A batch of this size stays in the processor's cache.
PAIRS_PER_BATCH = 2**14

#: Up to this many agents in a frame, sorting into cells costs more than it saves.
BRUTE_FORCE_MAX_AGENTS = 16

#: Above this many agents in a frame, a k-d tree finds the nearest faster than testing every pair.
NEAREST_BRUTE_FORCE_MAX_AGENTS = 400


class PairBatch(NamedTuple):
    """Pairs of rows of the positions, each array (pairs,)."""

    first_rows: IndexArray
    second_rows: IndexArray
    squared_distances: FloatArray

    def select_first(self, pair_count: int) -> PairBatch:
        return PairBatch._make(column[:pair_count] for column in self)


def get_period_tuple(box: FloatArray | None, dims: int) -> tuple[float, ...]:
    """Return the periods as a tuple, whose length numba knows when it compiles a kernel."""
    return tuple(get_periods(box, dims).tolist())


def compute_default_radius(table: Sightings) -> float:
    """Return a multiple of the median nearest-neighbour distance, or 0 if there is no pair."""
    frames = np.flatnonzero(np.diff(table.frame_offsets) > 1)
    periods = get_periods(table.box, table.positions.shape[1])
    blocks = [
        FrameBlock(table.positions[None, table.get_frame_rows(frame)], periods)
        for frame in frames[:: 1 + len(frames) // MAX_SAMPLED_FRAMES]
    ]
    return compute_default_cutoff(blocks)


def iterate_close_pairs(
    positions: FloatArray, frame_offsets: IndexArray, box: FloatArray | None, cutoff: float
) -> Iterator[PairBatch]:
    """Yield each pair within `cutoff` once. Each batch overwrites the arrays of the last.

    `positions` (rows, dims) and `frame_offsets` (frames + 1,) are as in `Sightings`.
    """
    agent_counts = np.diff(frame_offsets)
    max_count = int(agent_counts.max(initial=0))
    if max_count < 2:
        return
    periods = get_period_tuple(box, positions.shape[1])
    if max_count <= BRUTE_FORCE_MAX_AGENTS:
        for offsets, batch in _split_frames(frame_offsets, math.comb(max_count, 2)):
            pair_count = _fill_pairs_by_brute_force(positions, offsets, periods, cutoff, *batch)
            yield batch.select_first(pair_count)
        return
    # The cells of an open axis repeat too, so one grid serves a group that travels. Any period is
    # correct, since distances come from the positions. The largest frame's extent is efficient.
    first_row = frame_offsets[agent_counts.argmax()]
    extents = np.ptp(positions[first_row : first_row + max_count], axis=0)
    grid_periods = np.where(np.isfinite(periods), periods, extents + cutoff)
    cells = CellList.allocate(grid_periods, cutoff, max_count)
    sorted_points = np.empty((max_count, len(periods)))
    point_order = np.empty(max_count, np.intp)
    batch = _allocate_batch(PAIRS_PER_BATCH + max_count)
    frame_index = 0
    point_index = 0
    while frame_index < len(agent_counts):
        pair_count, frame_index, point_index = _fill_pair_batch(
            positions,
            frame_offsets,
            periods,
            cells,
            sorted_points,
            point_order,
            frame_index,
            point_index,
            *batch,
        )
        yield batch.select_first(pair_count)


def iterate_nearest_pairs(table: Sightings, neighbour_count: int) -> Iterator[PairBatch]:
    """Yield each agent with its `neighbour_count` nearest. A batch may overwrite the last."""
    max_count = int(np.diff(table.frame_offsets).max(initial=0))
    if max_count > NEAREST_BRUTE_FORCE_MAX_AGENTS:
        yield from _iterate_nearest_by_tree(table, neighbour_count)
    elif max_count >= 2:
        periods = get_period_tuple(table.box, table.positions.shape[1])
        neighbour_count = min(neighbour_count, max_count - 1)
        for offsets, batch in _split_frames(table.frame_offsets, max_count * neighbour_count):
            pair_count = _fill_nearest_by_brute_force(
                table.positions, offsets, periods, neighbour_count, *batch
            )
            yield batch.select_first(pair_count)


def _iterate_nearest_by_tree(table: Sightings, neighbour_count: int) -> Iterator[PairBatch]:
    periods = get_periods(table.box, table.positions.shape[1])
    for start, stop in pairwise(table.frame_offsets.tolist()):
        if stop - start < 2:
            continue
        points = wrap_positions(table.positions[start:stop], periods)
        query_count = min(neighbour_count + 1, len(points))
        distances, indices = build_kd_tree(points, periods).query(points, k=query_count)
        # Among coincident points, the query point need not be the first result.
        neighbour_mask = indices != np.arange(len(points))[:, None]
        neighbour_mask[neighbour_mask.all(axis=1), -1] = False
        yield PairBatch(
            start + np.nonzero(neighbour_mask)[0],
            start + indices[neighbour_mask],
            distances[neighbour_mask] ** 2,
        )


def _allocate_batch(capacity: int) -> PairBatch:
    return PairBatch(np.empty(capacity, np.intp), np.empty(capacity, np.intp), np.empty(capacity))


def _split_frames(
    frame_offsets: IndexArray, max_pairs_per_frame: int
) -> Iterator[tuple[IndexArray, PairBatch]]:
    """Yield the offsets of consecutive ranges of frames, and a buffer that holds their pairs."""
    frames_per_batch = max(PAIRS_PER_BATCH // max_pairs_per_frame, 1)
    batch = _allocate_batch(frames_per_batch * max_pairs_per_frame)
    for first_frame in range(0, len(frame_offsets) - 1, frames_per_batch):
        yield frame_offsets[first_frame : first_frame + frames_per_batch + 1], batch


@inlined
def _compute_squared_distance(
    points: FloatArray, i: int, j: int, periods: tuple[float, ...]
) -> float:
    """Return the squared minimum-image distance. The points may lie outside the box."""
    squared_distance = 0.0
    for axis in range(len(periods)):
        difference = points[np.uint64(j), axis] - points[np.uint64(i), axis]
        squared_distance += apply_minimum_image(difference, periods[axis]) ** 2
    return squared_distance


@kernel
def _fill_pairs_by_brute_force(
    positions: FloatArray,
    frame_offsets: IndexArray,
    periods: tuple[float, ...],
    cutoff: float,
    first_rows: IndexArray,
    second_rows: IndexArray,
    squared_distances: FloatArray,
) -> np.int64:
    """List the pairs within `cutoff` in each frame, and return their count."""
    squared_cutoff = (cutoff * ROUNDING_MARGIN) ** 2
    pair_count = np.uint64(0)
    for frame_index in range(len(frame_offsets) - 1):
        stop = frame_offsets[frame_index + 1]
        for i in range(frame_offsets[frame_index], stop):
            for j in range(i + 1, stop):
                squared_distance = _compute_squared_distance(positions, i, j, periods)
                first_rows[pair_count] = i
                second_rows[pair_count] = j
                squared_distances[pair_count] = squared_distance
                pair_count += np.uint64(squared_distance <= squared_cutoff)
    return np.int64(pair_count)


@kernel
def _fill_nearest_by_brute_force(
    positions: FloatArray,
    frame_offsets: IndexArray,
    periods: tuple[float, ...],
    neighbour_count: int,
    first_rows: IndexArray,
    second_rows: IndexArray,
    squared_distances: FloatArray,
) -> int:
    """List the nearest neighbours of each row, by an insertion sort. Return the number of pairs."""
    pair_count = 0
    for frame_index in range(len(frame_offsets) - 1):
        start = frame_offsets[frame_index]
        stop = frame_offsets[frame_index + 1]
        for i in range(start, stop):
            first_pair = pair_count
            pair_count += min(neighbour_count, stop - start - 1)
            for pair in range(first_pair, pair_count):
                first_rows[pair] = i
                second_rows[pair] = i
                squared_distances[pair] = np.inf
            nearest_rows = second_rows[first_pair:pair_count]
            nearest_distances = squared_distances[first_pair:pair_count]
            for j in range(start, stop):
                squared_distance = _compute_squared_distance(positions, i, j, periods)
                if j != i and squared_distance < nearest_distances[-1]:
                    insert_sorted(nearest_rows, nearest_distances, j, squared_distance)
    return pair_count


@kernel
def _fill_pair_batch(
    positions: FloatArray,
    frame_offsets: IndexArray,
    periods: tuple[float, ...],
    cells: CellList,
    sorted_points: FloatArray,
    point_order: IndexArray,
    first_frame: int,
    first_point: int,
    first_rows: IndexArray,
    second_rows: IndexArray,
    squared_distances: FloatArray,
) -> tuple[np.int64, int, int]:
    """List pairs until the batch is full. Return their count, and the frame and point to resume."""
    squared_cutoff = (cells.cutoff * ROUNDING_MARGIN) ** 2
    x_count, y_count, _ = cells.shape
    ranges = cells.candidate_ranges
    pair_count = np.uint64(0)
    for frame_index in range(first_frame, len(frame_offsets) - 1):
        start = frame_offsets[frame_index]
        points = positions[start : frame_offsets[frame_index + 1]]
        if len(points) < 2:
            continue
        if first_point == 0:
            _sort_frame(points, cells, sorted_points, point_order)
        previous_cell: int | np.int64 = -1
        range_count = 0
        for i in range(first_point, len(points)):
            if np.int64(pair_count) + len(points) > len(first_rows):
                return np.int64(pair_count), frame_index, i
            first_row = start + point_order[i]
            cell = np.int64(cells.cell_indices[point_order[i]])
            if cell != previous_cell:
                z, y = divmod(cell // x_count, y_count)
                range_count = fill_candidate_ranges(cells, cell % x_count, y, z)
                previous_cell = cell
            ranges[0, 0] = i + 1  # earlier points of this cell are already paired with i
            for range_index in range(range_count):
                for j in range(ranges[range_index, 0], ranges[range_index, 1]):
                    squared_distance = _compute_squared_distance(sorted_points, i, j, periods)
                    # Branchless: the next candidate overwrites one beyond the cutoff.
                    first_rows[pair_count] = first_row
                    second_rows[pair_count] = start + point_order[np.uint64(j)]
                    squared_distances[pair_count] = squared_distance
                    pair_count += np.uint64(squared_distance <= squared_cutoff)
        first_point = 0
    return np.int64(pair_count), len(frame_offsets) - 1, 0


@kernel
def _sort_frame(
    points: FloatArray, cells: CellList, sorted_points: FloatArray, point_order: IndexArray
) -> None:
    """Fill `cells`, `point_order` and ``sorted_points = points[point_order]``, sorted by cell."""
    for i in range(len(points)):
        for axis in range(len(cells.periods)):
            sorted_points[i, axis] = wrap_coordinate(points[i, axis], cells.periods[axis])
    sort_into_cells(sorted_points[: len(points)], cells)
    for i in range(len(points)):
        point_order[cells.sorted_indices[i]] = i
        for axis in range(len(cells.periods)):
            sorted_points[cells.sorted_indices[i], axis] = points[i, axis]
